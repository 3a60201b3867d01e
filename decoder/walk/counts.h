/* What a count found: how often each node ran, and where to. */
#pragma once

#include "decoder/walk/group.h"

struct counted_node {
	const struct node *node;
	uint64_t executions[2]; /* not taken, taken */
};

/* A taken branch whose target the code does not tell. */
struct counted_edge {
	const struct node *from;
	const struct region *region; /* of the target; NULL if its code is not known */
	uint32_t offset;
	uint64_t count;
};

struct counts {
	VEC(struct counted_node) nodes;
	VEC(struct counted_edge) edges; /* one can come up several times */
};

/* Add the counts of @other, times a @sign of 1 or -1, to those of @worker. Both must be settled. */
void worker_add_counts(struct worker *worker, const struct worker *other, uint64_t sign);

/* Replace @counts with those of @worker, which counts from 0 again if it is for USE_FEW_EDGES. */
bool counts_take(struct counts *counts, struct worker *worker);
void counts_deinit(struct counts *counts);
