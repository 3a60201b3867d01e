/*
 * A DWARF line table, read here because libdw sorts all its sequences into one. A linker leaves the
 * sequences of functions that it drops at address 0, where they run into a position-independent
 * program's real code.
 */
#pragma once

#include "decoder/base/vec.h"

#include <stdint.h>

struct line_row {
	uint64_t low, high; /* equal for a line whose code is also the next one's */
	uint32_t file, line;
	uint32_t number; /* in the table */
};

typedef VEC(struct line_row) line_table;

/* The table at the start of @bytes, by address, up to any damage. */
bool line_table_read(line_table *rows, const uint8_t *bytes, size_t size, bool is_big_endian);

/* NULL if no row holds @address. */
const struct line_row *line_table_find(const line_table *rows, uint64_t address);
