/*
 * How often each instruction ran under each stack. Unlike the tree of folded stacks, this one tells
 * the calls from different places of a function apart.
 */
#pragma once

#include "decoder/base/pair_counts.h"
#include "decoder/base/pair_index.h"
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
	bool lacks_source;            /* so its runs are not told apart */
	/* Only while the flow is followed. */
	bool is_anchor;
	uint64_t address; /* in the caller; if it is inlined, the highest at which a stay began */
	uint64_t stay_serial;
};

typedef VEC(struct call_node) call_node_list;

enum graph_detail {
	RUNS_BY_FUNCTION, /* by its index plus 1, and not by node, which takes far less memory */
	RUNS_BY_NODE,
	RUNS_AND_BRANCHES,
};

/* Instructions in a row. */
struct code_run {
	struct code_point start; /* of their node */
	const struct node *node; /* NULL for one that stands for any instruction without a line */
	uint32_t number;         /* in the order in which they were met */
	uint8_t first, end;
};

struct counted_run {
	union {
		struct {
			uint32_t code, owner; /* in `code`, and see enum graph_detail */
		};
		uint64_t order;
	};
	uint64_t count;
};

struct call_graph {
	struct stack_sink sink;
	struct run_reader reader;
	call_node_list nodes;
	struct index_map node_index;
	uint32_t *hints;               /* likely nodes, by parent and call */
	size_t compact_count, anchors; /* nodes after the last joining, and new anchors since */
	VEC(struct code_point) sites;
	VEC(uint32_t) seen_sites; /* by view and address */
	struct pair_index site_index, seen_index;
	struct pair_counts run_counts;
	struct pair_counts branches; /* if they are wanted; see counted_branch() */
	enum graph_detail detail;
	/* In the end. A run can come several times in a row. */
	VEC(struct code_run) code;    /* by address */
	VEC(struct counted_run) runs; /* by owner and code */
};

/* Deinit either way. */
struct auxflow_summary *make_call_graph(struct call_graph *graph, const struct export *export,
					enum graph_detail detail, struct auxflow_error *error);
void call_graph_deinit(struct call_graph *graph);

/* See node_offsets(). */
void code_run_offsets(const struct call_graph *graph, const struct code_run *code,
		      uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1]);
/* Gives the branch instruction. @to is only right for a target in the same file. */
struct code_point counted_branch(const struct call_graph *graph, const struct pair_count *counted,
				 uint64_t *to);
