/* Source files and lines from DWARF. Each unit is read on first use. */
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

/* A call that was inlined. It lasts as long as the store. */
struct inlined_source {
	const struct inlined_source *caller; /* that this one is inlined into, or NULL */
	const char *name;                    /* as a symbol would have it, or NULL */
	struct source_line site;
};

/* Whether @image or its debug file has DWARF. This reads none of it. */
bool source_is_described(struct auxflow_code *store, struct image *image);

/* The innermost at a link-time address, or NULL. The answer is the same up to @same_until. */
const struct inlined_source *source_inlined_at(struct auxflow_code *store, struct image *image,
					       uint64_t address, uint64_t *same_until);

/* A point in a function, as a compiler's sample profile names it. */
struct source_call {
	const char *name; /* as a symbol would have it */
	unsigned line, first_line, discriminator;
};

/* Like source_lines_at(). There are none unless all have a name and fit in. */
size_t source_calls_at(struct auxflow_code *store, struct image *image, uint64_t address,
		       struct source_call *calls, size_t capacity);

/* The link-time addresses from `low` up to `high` are code of one line. There may be none. */
struct source_row {
	uint64_t low, high;
	struct source_line line;
};

typedef VEC(struct source_row) source_row_list;

/* Append every row of @image's line tables. */
bool source_rows_of(struct auxflow_code *store, struct image *image, source_row_list *rows);

/* Append a row for each range of each function, with the line at which that is defined. */
bool source_definitions_of(struct auxflow_code *store, struct image *image, source_row_list *rows);

void source_files_destroy(struct source_files *files);
