/*
 * A DWARF line table. A linker leaves the sequences of functions that it drops at address 0, where
 * they would run into a position-independent program's real code, so those are left out.
 */
#pragma once

#include "decoder/base/vec.h"
#include "decoder/code/dwarf/cursor.h"

struct line_row {
	uint64_t low, high; /* equal for a line whose code is also the next one's */
	uint32_t file, line;
	uint32_t number; /* in the table */
	uint32_t discriminator;
};

typedef VEC(struct line_row) line_table;

/* The table at the start of @bytes, by address, up to any damage. */
bool line_table_read(line_table *rows, const uint8_t *bytes, size_t size, bool is_big_endian);

/* The lists of folders and files in the header of @table. */
struct dwarf_cursor line_table_paths(struct dwarf_cursor table, uint16_t *version,
				     uint8_t *offset_size);

/* NULL if no row holds @address. */
const struct line_row *line_table_find(const line_table *rows, uint64_t address);
