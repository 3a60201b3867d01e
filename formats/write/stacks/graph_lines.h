/* The source lines of a call graph's runs and calls. */
#pragma once

#include "decoder/base/string_pool.h"
#include "formats/write/stacks/call_graph.h"

#define NO_PLACE 0 /* for code that has no line */

struct source_place {
	const char *file; /* in `names`, or NULL */
	int line;
	uint32_t cost; /* its index in `costs`, if that has it */
};

struct line_cost {
	uint32_t place;
	uint64_t address, instructions; /* the first address that was counted */
};

struct graph_lines {
	struct call_graph *graph;
	struct string_pool names;
	VEC(struct source_place) places;
	struct pair_index place_index;
	VEC(struct line_cost) of_code; /* for each run of code in turn */
	VEC(uint32_t) code_starts;     /* in those, and last their end */
	VEC(uint32_t) of_sites;        /* places, or NO_INDEX until they are needed */
	VEC(struct line_cost) costs;
	size_t next_run;
	bool out_of_memory;
};

/* Deinit either way. */
bool graph_lines_init(struct graph_lines *lines, struct call_graph *graph);
void graph_lines_deinit(struct graph_lines *lines);

/* Fill in `costs` for the next owner of runs, and give that. 0 after the last. */
uint32_t next_line_costs(struct graph_lines *lines);
/* Where in its parent a node is called. */
struct line_cost line_of_call(struct graph_lines *lines, const struct call_node *node);

/* Those two always answer. This tells whether they were right. */
static inline bool graph_lines_had_memory(const struct graph_lines *lines)
{
	return !(lines->out_of_memory | lines->names.out_of_memory);
}
