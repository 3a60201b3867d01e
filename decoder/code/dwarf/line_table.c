#include "decoder/code/dwarf/line_table.h"

#include <dwarf.h>

struct program {
	struct dwarf_cursor code, paths;
	uint16_t version;
	uint8_t offset_size;
	uint8_t address_step, line_range, first_special;
	int line_base;
	const uint8_t *operand_counts; /* from opcode 1 */

	struct line_row row;
	size_t sequence_start; /* its first row */
};

static bool read_header(struct program *program, struct dwarf_cursor table)
{
	program->code = dwarf_take(&table, dwarf_length(&table, &program->offset_size));
	program->version = (uint16_t)dwarf_fixed(&program->code, 2);
	/* The sizes of an address and a selector. */
	dwarf_skip(&program->code, program->version >= 5 ? 2 : 0);

	struct dwarf_cursor *header = &program->paths;

	*header = dwarf_take(&program->code, dwarf_fixed(&program->code, program->offset_size));
	program->address_step = dwarf_byte(header);
	/* For VLIW, and whether rows begin statements. */
	dwarf_skip(header, program->version >= 4 ? 2 : 1);
	program->line_base = (int)sign_extend(dwarf_byte(header), 8);
	program->line_range = dwarf_byte(header);
	program->first_special = dwarf_byte(header);
	program->operand_counts = header->at;
	dwarf_skip(header, program->first_special - 1U);
	return program->version >= 2 && program->version <= 5 && program->line_range &&
	       !header->has_overrun;
}

struct dwarf_cursor line_table_paths(struct dwarf_cursor table, uint16_t *version,
				     uint8_t *offset_size)
{
	struct program program = { 0 };
	bool is_sound = read_header(&program, table);

	*version = program.version;
	*offset_size = program.offset_size;
	return is_sound ? program.paths : (struct dwarf_cursor){ 0 };
}

static void end_row(const struct program *program, line_table *rows)
{
	if (rows->count > program->sequence_start)
		vec_last(rows)->high = MAX(program->row.low, vec_last(rows)->low);
}

ALWAYS_INLINE bool add_row(struct program *program, line_table *rows)
{
	end_row(program, rows);
	program->row.number++;

	bool added = vec_push(rows, program->row);

	program->row.discriminator = 0;
	return added;
}

static void end_sequence(struct program *program, line_table *rows)
{
	end_row(program, rows);
	if (rows->count > program->sequence_start && !rows->items[program->sequence_start].low)
		rows->count = program->sequence_start;
	program->sequence_start = rows->count;
	program->row = (struct line_row){ .file = 1, .line = 1, .number = program->row.number };
}

static void run_extended(struct program *program, line_table *rows)
{
	struct dwarf_cursor operands =
		dwarf_take(&program->code, dwarf_leb128(&program->code, false));
	uint8_t opcode = dwarf_byte(&operands);

	if (opcode == DW_LNE_end_sequence)
		end_sequence(program, rows);
	else if (opcode == DW_LNE_set_address)
		program->row.low = dwarf_fixed(&operands, dwarf_left(&operands));
	else if (opcode == DW_LNE_set_discriminator)
		program->row.discriminator = (uint32_t)dwarf_leb128(&operands, false);
}

static bool run_opcode(struct program *program, line_table *rows)
{
	unsigned opcode = dwarf_byte(&program->code), special = opcode - program->first_special;
	struct line_row *row = &program->row;
	uint64_t step = program->address_step;

	if (opcode >= program->first_special) {
		row->low += special / program->line_range * step;
		row->line += (uint32_t)program->line_base + special % program->line_range;
		return add_row(program, rows);
	}
	if (!opcode)
		run_extended(program, rows);
	else if (opcode == DW_LNS_advance_pc)
		row->low += dwarf_leb128(&program->code, false) * step;
	else if (opcode == DW_LNS_const_add_pc)
		row->low += (255U - program->first_special) / program->line_range * step;
	else if (opcode == DW_LNS_fixed_advance_pc)
		row->low += dwarf_fixed(&program->code, 2);
	else if (opcode == DW_LNS_advance_line)
		row->line += (uint32_t)dwarf_leb128(&program->code, true);
	else if (opcode == DW_LNS_set_file)
		row->file = (uint32_t)dwarf_leb128(&program->code, false);
	else
		for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
			dwarf_leb128(&program->code, false);
	return opcode != DW_LNS_copy || add_row(program, rows);
}

DEFINE_ORDER(compare_rows, struct line_row, BY(low) ?: BY(high) ?: BY(number))

static bool is_in_order(const struct line_row *rows, size_t count)
{
	for (size_t i = 1; i < count; i++)
		if (compare_rows(&rows[i - 1], &rows[i]) > 0)
			return false;
	return true;
}

struct stretch {
	const struct line_row *first;
	size_t count;
};

DEFINE_ORDER(compare_stretches, struct stretch, compare_rows(a->first, b->first))

/* Sequences seldom overlap, so it is mostly enough to put those in order. */
static bool sort_rows(line_table *rows)
{
	VEC(struct stretch) stretches = { 0 };
	line_table sorted = { 0 };

	if (is_in_order(rows->items, rows->count))
		return true;

	bool has_memory = vec_reserve(&sorted, rows->count);

	for (size_t first = 0, end; has_memory && first < rows->count; first = end) {
		for (end = first + 1;
		     end < rows->count && rows->items[end].low == rows->items[end - 1].high;)
			end++;
		has_memory =
			vec_push(&stretches, (struct stretch){ rows->items + first, end - first });
	}
	vec_sort(&stretches, compare_stretches);
	for (size_t i = 0; has_memory && sorted.items && i < stretches.count; i++) {
		memcpy(sorted.items + sorted.count, stretches.items[i].first,
		       stretches.items[i].count * sizeof *sorted.items);
		sorted.count += stretches.items[i].count;
	}
	vec_free(&stretches);
	if (sorted.items && sorted.count)
		memcpy(rows->items, sorted.items, sorted.count * sizeof *sorted.items);
	rows->count = sorted.count;
	vec_free(&sorted);
	if (!is_in_order(rows->items, rows->count))
		vec_sort(rows, compare_rows);
	return has_memory;
}

bool line_table_read(line_table *rows, const uint8_t *bytes, size_t size, bool is_big_endian)
{
	struct program program = { .row = { .file = 1, .line = 1 } };
	bool has_memory = true;

	if (read_header(&program,
			(struct dwarf_cursor){ bytes, bytes + size, is_big_endian, false }))
		while (has_memory && dwarf_left(&program.code))
			has_memory = run_opcode(&program, rows);
	rows->count = program.sequence_start;
	return sort_rows(rows) && has_memory;
}

const struct line_row *line_table_find(const line_table *rows, uint64_t address)
{
	size_t count = vec_count_at_most(rows, low, address);

	return count && address < rows->items[count - 1].high ? &rows->items[count - 1] : NULL;
}
