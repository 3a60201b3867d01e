/* The two listings of `annotate`. */
#pragma once

#include "rows.h"

struct annotation {
	const struct arguments *arguments;
	const struct auxflow_summary *summary;
	struct row_list rows; /* by address */
};

/* The names of one tally are equal if their pointers are. */
static inline bool is_same_function(const struct auxflow_row *a, const struct auxflow_row *b)
{
	return a->binary == b->binary && a->function == b->function &&
	       a->address - a->offset == b->address - b->offset;
}

/* The instructions that one function has on one of its own lines. */
struct source_row {
	const char *file; /* NULL for those without a line */
	uint32_t line;
	uint64_t count, instructions;
	struct auxflow_samples samples;
};

struct source_rows {
	struct source_row *items;
	size_t count;
};

/* By file and line. Free `items`. */
struct source_rows add_up_lines(const struct annotation *annotation);

void print_source_listing(const struct annotation *annotation, FILE *out);
