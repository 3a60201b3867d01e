/* Source files and lines from DWARF. libdw is loaded, and each unit read, on first use. */
#pragma once

#include "decoder/code/store.h"

struct source_line {
	const char *folder; /* what `file` is relative to, or NULL */
	const char *file;
	int line;
};

/*
 * The line of a link-time address, then each call that was inlined to bring it there. Returns how
 * many there are: none if the debug information is missing or broken.
 */
size_t source_lines_at(struct auxflow_code *store, struct image *image, uint64_t address,
		       struct source_line *lines, size_t capacity);

/* The link-time addresses from `low` up to `high` are code of one line. There may be none. */
struct source_row {
	uint64_t low, high;
	struct source_line line;
};

typedef VEC(struct source_row) source_row_list;

/* Append every row of @image's line tables. */
bool source_rows_of(struct auxflow_code *store, struct image *image, source_row_list *rows);

void source_files_destroy(struct source_files *files);
