/* What one thread keeps from unit to unit. It serves whichever walker that thread is running. */
#pragma once

#include "decoder/base/pair_counts.h"
#include "decoder/code/store.h"
#include "decoder/walk/step.h"

/* Which mapping holds an address. */
struct tlb_entry {
	uint64_t start, size, place, view_key;
};

enum {
	TLB_ENTRIES = 1024,
	NODE_PARTS = 256,
	/* 2 MB: one huge page. Smaller tables lose on large programs; larger ones gain nothing. */
	MEMO_LOG = 16,
};

/* Each needs all that those before it need. */
enum worker_use {
	USE_NO_FLOW,
	USE_PATHS,
	USE_COUNTS,
	USE_EDGES,
	USE_FEW_EDGES, /* they are taken so often that no scan of all nodes will do */
};

struct worker {
	struct auxflow_code *store;
	struct graph *graph;
	struct graph_writer writer;
	bool x86; /* only conditional branches and returns take a decision, not every branch */
	bool out_of_memory;
	struct effect *memo; /* see group.h */

	/* Only a count has these. */
	uint64_t (*executions)[2]; /* for each node: not taken, taken */
	uint32_t counted_nodes;    /* that it has room for; see worker_executions() */
	uint16_t *filled_slots;    /* those of the memo that are in use */
	uint32_t filled_count;
	unsigned windows_since_settling;
	/* If not NULL: each entry of `executions` that is not 0, as twice its node plus `taken`. */
	uint32_t *executed, executed_count;
	/* If it has slots: each branch whose target the code does not tell, with that place. */
	struct pair_counts targets;

	unsigned backend_memory; /* what the backend has found out about the capture; 0 at first */
	step_list discarded, unexpanded;
	/* The first parts of nodes that ran last. Finding one means decoding the node again. */
	struct node_part {
		uint32_t whole, part;
	} parts[NODE_PARTS];
	struct tlb_entry coarse[TLB_ENTRIES], fine[TLB_ENTRIES];
};

struct worker *worker_create(struct auxflow_code *store, bool x86, enum worker_use use);
void worker_destroy(struct worker *worker);

/* Gives @allocated, and notes if it is false. */
static inline bool worker_check(struct worker *worker, bool allocated)
{
	worker->out_of_memory |= !allocated;
	return allocated;
}

uint64_t *worker_grow_executions(struct worker *worker, uint32_t node);

/* Room for all nodes in each worker would soon use up a limited address space. */
ALWAYS_INLINE uint64_t *worker_executions(struct worker *worker, uint32_t node)
{
	return likely(node < worker->counted_nodes) ? worker->executions[node]
						    : worker_grow_executions(worker, node);
}

/* Forget where addresses lead. */
void worker_flush_tlb(struct worker *worker);
