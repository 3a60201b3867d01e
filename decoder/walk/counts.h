/* What a count found: how often each node ran, and where to. */
#pragma once

#include "decoder/history/view.h"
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

struct sampled_code {
	struct location location;
	const struct region *region; /* NULL if its bytes are not known */
	uint32_t offset;
};

/* SPE's samples of one instruction. For a branch, those that went on at `next`. */
struct counted_sample {
	struct sampled_code code, next;
	bool is_branch, is_taken;
	struct auxflow_samples sums;
};

struct counts {
	VEC(struct counted_node) nodes;
	VEC(struct counted_edge) edges;     /* one can come up several times */
	VEC(struct counted_sample) samples; /* the same holds for these */
};

/* Add the counts of @other, times a @sign of 1 or -1, to those of @worker. Both must be settled. */
void worker_add_counts(struct worker *worker, const struct worker *other, uint64_t sign);

/* Replace @counts with those of @worker, which counts from 0 again if it is for USE_FEW_EDGES. */
bool counts_take(struct counts *counts, struct worker *worker);
void counts_deinit(struct counts *counts);
