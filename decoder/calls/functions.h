/* Which function an address is in, as the call stacks ask it: at nearly every branch. */
#pragma once

#include "decoder/history/view.h"

/* The same in every process that maps its file. */
struct function {
	const char *name;            /* for people; not escaped */
	const struct dso *dso;       /* NULL where nothing is mapped */
	const struct symbol *symbol; /* NULL if only a call to it tells that it starts there */
	uint32_t index;              /* counts the functions, from 0 */
	bool is_chosen;              /* it has the name that the user gave */
	bool is_cold_part;           /* of the function that jumps to it */
	bool saves_context;          /* setjmp */
	bool starts_process;
	char made_name[];
};

/* A function, as one address space has it. */
struct function_range {
	const struct function *function;
	uint64_t start, size; /* without a symbol: the address that was asked for, and 0 */
};

enum {
	KEPT_RANGES = 1 << 14
};

struct function_finder {
	struct auxflow_code *store;
	const char *chosen; /* or NULL */
	bool saw_chosen;
	VEC(struct function *) functions;
	struct index_map index;
	struct kept_range {
		uint64_t address, view_key;
		struct function_range found;
	} * kept;
};

bool function_finder_init(struct function_finder *finder, struct auxflow_code *store,
			  const char *chosen);
void function_finder_deinit(struct function_finder *finder);

/* Its `function` is */
struct function_range find_function(struct function_finder *finder, const struct view *view,
				    uint64_t address);

/* The file to name a location by, or NULL where its offset in that would tell nothing. */
const char *location_file(const struct location *location);

/* Code without symbols cannot be told apart, so all of it in one file counts as the same. */
static inline bool same_function(const struct function *a, const struct function *b)
{
	return a == b || (!a->symbol && !b->symbol && a->dso == b->dso);
}
