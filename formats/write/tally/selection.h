/* Which code a function's name stands for: its own, or if none of that ran, its inlined copies. */
#pragma once

#include "decoder/calls/functions.h"
#include "formats/write/tally/instructions.h"

struct selected_range {
	const struct dso *dso;
	uint64_t low, high;                   /* link-time */
	const struct inlined_source *inlined; /* the copy that it is part of, or NULL */
};

/* By file and address. */
typedef VEC(struct selected_range) range_selection;

/* Also lists the instructions of @code that ran there, and maybe others. Free @ranges either way.
 */
bool select_function(range_selection *ranges, struct counted_code *code, const char *name,
		     struct auxflow_error *error);
