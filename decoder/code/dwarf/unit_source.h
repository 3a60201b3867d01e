/* What a unit says of the source: its files, lines and inlined calls. Each is read on first use. */
#pragma once

#include "decoder/code/dwarf/debug_files.h"
#include "decoder/code/dwarf/line_table.h"
#include "decoder/code/dwarf/source_lines.h"

/* Its `file` is NULL if the unit has none of that number. */
struct source_line unit_line(struct dwarf_unit *unit, uint64_t file, uint64_t line);

/* NULL only when out of memory. */
const line_table *unit_rows(struct dwarf_unit *unit);

/* The innermost at @address, or NULL. Lowers @until to where that changes. */
const struct inlined_source *unit_inlined_at(struct program_dwarf *program, struct dwarf_unit *unit,
					     uint64_t address, uint64_t *until);

/* See source_calls_at(). */
size_t unit_calls_at(struct program_dwarf *program, struct dwarf_unit *unit, uint64_t address,
		     struct source_call *calls, size_t capacity);

/* See source_definitions_of(). */
void unit_definitions(struct program_dwarf *program, struct dwarf_unit *unit,
		      source_row_list *rows);

void unit_source_destroy(struct unit_source *source);
