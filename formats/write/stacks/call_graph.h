/*
 * How often each instruction ran under each stack. Unlike the tree of folded stacks, this one tells
 * the calls from different places of a function apart.
 */
#pragma once

#include "decoder/base/pair_counts.h"
#include "formats/base/string_pool.h"
#include "formats/write/stacks/runs.h"
#include "formats/write/stacks/stack_sink.h"

struct code_point {
	struct image *image; /* NULL if it is not known */
	uint64_t address;    /* link-time */
};

/* Node 0 is the root, and its children are the names of threads. A child comes after its parent. */
struct call_node {
	const struct function *function; /* NULL for those two levels */
	union {
		const struct inlined_call *inlined; /* or NULL */
		const char *comm;
	};
	uint32_t parent;
	uint32_t site;                /* of a real frame's call, in `sites`; 0 is not known */
	uint64_t calls, instructions; /* its own */
	/* Only while the flow is followed. */
	uint32_t latest_child;
	bool is_anchor;
	uint64_t address_in_caller, stay_serial, stay_address;
};

typedef VEC(struct call_node) call_node_list;

enum graph_detail {
	RUNS_BY_FUNCTION, /* by its index plus 1, and not by node, which takes far less memory */
	RUNS_BY_NODE,
	RUNS_AND_BRANCHES,
};

struct call_graph {
	struct stack_sink sink;
	struct run_reader reader;
	call_node_list nodes;
	struct index_map node_index;
	size_t compact_count, anchors; /* nodes after the last joining, and new anchors since */
	VEC(struct code_point) sites;
	struct index_map site_index, seen_sites;
	struct pair_counts runs;     /* in the end sorted, not all joined. See counted_run() */
	struct pair_counts branches; /* the same for taken branches, if they are wanted */
	enum graph_detail detail;
	struct string_pool paths;
	VEC(struct line_cost) lines;
	struct index_map line_index;
};

/* Deinit either way. */
struct auxflow_summary *make_call_graph(struct call_graph *graph, const struct export *export,
					enum graph_detail detail, struct auxflow_error *error);
void call_graph_deinit(struct call_graph *graph);

/* Instructions in a row. */
struct counted_run {
	struct code_point start;                     /* of their node */
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1]; /* from there */
	unsigned first, end;
};

void counted_run(const struct call_graph *graph, const struct pair_count *counted,
		 struct counted_run *run);
/* Gives the branch instruction. @to is only right for a target in the same file. */
struct code_point counted_branch(const struct call_graph *graph, const struct pair_count *counted,
				 uint64_t *to);

struct line_cost {
	const char *file; /* in `paths`, or NULL */
	int line;
	uint32_t instructions;
	uint64_t address;
};

/* The lines of a counted run, which last until the next call. NULL when out of memory. */
const struct line_cost *lines_of_run(struct call_graph *graph, const struct pair_count *counted,
				     const struct line_cost **end);
/* Where in its parent a node is called. Out of memory, it tells `paths`. */
struct line_cost line_of_call(struct call_graph *graph, const struct call_node *node);
