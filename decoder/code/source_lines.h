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

void source_files_destroy(struct source_files *files);
