/* The rows of a tally. They own their names, and so outlast the captures that they add up. */
#pragma once

#include "decoder/base/string_pool.h"
#include "decoder/code/dwarf/source_lines.h"
#include "formats/write/tally/instructions.h"

/* What tells rows apart. The names are pooled, and what does not matter is zero. */
struct row_key {
	const char *binary, *name, *assembly;
	uint64_t number, build;
};

struct tally_row {
	struct auxflow_row row; /* first, so that a pointer to it is one to the whole */
	struct row_key key;
	/* For a line: how much of it one function ran, in the latest and in the busiest. */
	struct {
		uint64_t number, busiest, weight;
	} visit;
	uint64_t top_weight;
};

struct row_target {
	struct auxflow_target target;
	uint32_t row;
};

/* All zero is an empty one. */
struct rows {
	struct string_pool names;
	VEC(struct tally_row) all;
	struct index_map index;
	VEC(struct row_target) targets;
	uint64_t visits;
	VEC(const struct auxflow_target *) target_order;
	VEC(const struct auxflow_row *) order; /* after rows_sort() */
};

/* These two are for the names of the present capture. See pool_lasting_path(). */
static inline const char *rows_name(struct rows *rows, const char *name)
{
	return pool_lasting_path(&rows->names, NULL, name);
}

static inline const char *rows_path(struct rows *rows, const struct source_line *line)
{
	return pool_lasting_path(&rows->names, line->folder, line->file);
}

/* The row with @key. If there is none, or if it @is_apart, one is added with only `binary` set. */
struct tally_row *rows_find(struct rows *rows, struct row_key key, bool is_apart);

void add_to_row(struct auxflow_row *row, const struct auxflow_row *more);
/* The counts of the entries from @first up to @end, which are of one instruction. */
struct auxflow_row sum_of_instruction(const struct counted_instruction *first,
				      const struct counted_instruction *end);

/* The name of the binary and function, and the address and offset. */
struct auxflow_target rows_describe(struct rows *rows, struct counted_code *code,
				    const struct location *location);

/* The row of one instruction, with its place in the code filled in. @assembly is pooled, or NULL.
 */
struct tally_row *rows_find_instruction(struct rows *rows, struct counted_code *code,
					const struct location *location, const char *assembly);

/* Put the rows in `order`: by address, or else hottest first. No more can be added. */
bool rows_sort(struct rows *rows, enum auxflow_by by);
void rows_deinit(struct rows *rows);
