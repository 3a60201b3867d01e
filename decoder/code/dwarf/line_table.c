#include "decoder/code/dwarf/line_table.h"

#include "decoder/base/bytes.h"
#include "decoder/base/compiler.h"

#include <dwarf.h>

/* Past the end, all numbers are 0. */
struct program {
	const uint8_t *at, *end;
	bool is_big_endian;
	uint8_t address_step, line_range, first_special;
	int line_base;
	const uint8_t *operand_counts; /* from opcode 1 */

	struct line_row row;
	size_t sequence_start; /* its first row */
};

static const uint8_t *ahead(const struct program *program, uint64_t size)
{
	return program->at + MIN(size, (uint64_t)(program->end - program->at));
}

static uint64_t fixed(struct program *program, uint64_t size)
{
	const uint8_t *end = ahead(program, MIN(size, 8));
	uint64_t value = 0;

	for (unsigned shift = 0; program->at < end; shift += 8, program->at++)
		value = program->is_big_endian ? value << 8 | *program->at
					       : value | (uint64_t)*program->at << shift;
	return value;
}

static uint64_t leb128(struct program *program, bool is_signed)
{
	uint64_t value = 0, byte, bits = 0;

	do {
		byte = fixed(program, 1);
		value |= bits < 64 ? (byte & 0x7f) << bits : 0;
		bits += 7;
	} while (byte & 0x80);
	return is_signed && bits < 64 ? (uint64_t)sign_extend(value, (unsigned)bits) : value;
}

static bool read_header(struct program *program)
{
	uint64_t length = fixed(program, 4), offset_size = length == UINT32_MAX ? 8 : 4;

	program->end = ahead(program, offset_size == 8 ? fixed(program, 8) : length);

	uint64_t version = fixed(program, 2);

	fixed(program, version >= 5 ? 2 : 0); /* the sizes of an address and a selector */

	const uint8_t *opcodes = ahead(program, fixed(program, offset_size));

	program->address_step = (uint8_t)fixed(program, 1);
	fixed(program, version >= 4 ? 2 : 1); /* for VLIW, and whether rows begin statements */
	program->line_base = (int)sign_extend(fixed(program, 1), 8);
	program->line_range = (uint8_t)fixed(program, 1);
	program->first_special = (uint8_t)fixed(program, 1);
	program->operand_counts = program->at;
	program->at = opcodes;
	return version >= 2 && version <= 5 && program->line_range && program->first_special &&
	       opcodes - program->operand_counts >= program->first_special - 1;
}

static void end_row(const struct program *program, line_table *rows)
{
	if (rows->count > program->sequence_start)
		vec_last(rows)->high = MAX(program->row.low, vec_last(rows)->low);
}

static bool add_row(struct program *program, line_table *rows)
{
	end_row(program, rows);
	program->row.number++;
	return vec_push(rows, program->row);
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
	uint64_t size = leb128(program, false);
	const uint8_t *end = ahead(program, size);
	uint64_t opcode = size ? fixed(program, 1) : 0;

	if (opcode == DW_LNE_end_sequence)
		end_sequence(program, rows);
	else if (opcode == DW_LNE_set_address)
		program->row.low = fixed(program, size - 1);
	program->at = end;
}

static bool run_opcode(struct program *program, line_table *rows)
{
	unsigned opcode = (unsigned)fixed(program, 1), special = opcode - program->first_special;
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
		row->low += leb128(program, false) * step;
	else if (opcode == DW_LNS_const_add_pc)
		row->low += (255U - program->first_special) / program->line_range * step;
	else if (opcode == DW_LNS_fixed_advance_pc)
		row->low += fixed(program, 2);
	else if (opcode == DW_LNS_advance_line)
		row->line += (uint32_t)leb128(program, true);
	else if (opcode == DW_LNS_set_file)
		row->file = (uint32_t)leb128(program, false);
	else
		for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
			leb128(program, false);
	return opcode != DW_LNS_copy || add_row(program, rows);
}

DEFINE_ORDER(compare_rows, struct line_row, BY(low) ?: BY(high) ?: BY(number))

bool line_table_read(line_table *rows, const uint8_t *bytes, size_t size, bool is_big_endian)
{
	struct program program = { .at = bytes,
				   .end = bytes + size,
				   .is_big_endian = is_big_endian,
				   .row = { .file = 1, .line = 1 } };
	bool has_memory = true;

	if (read_header(&program))
		while (has_memory && program.at < program.end)
			has_memory = run_opcode(&program, rows);
	rows->count = program.sequence_start;
	vec_sort(rows, compare_rows);
	return has_memory;
}

const struct line_row *line_table_find(const line_table *rows, uint64_t address)
{
	size_t count = vec_count_at_most(rows, low, address);

	return count && address < rows->items[count - 1].high ? &rows->items[count - 1] : NULL;
}
