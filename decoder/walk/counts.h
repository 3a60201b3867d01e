/* What a counting run found, for profiles and coverage: how often each node ran, and where to. */
#pragma once

#include "decoder/run/job.h"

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
	bool wants_edges;
	VEC(struct counted_node) nodes;
	VEC(struct counted_edge) edges; /* one can come up several times */
};

/* Add up the workers of a counting run. False when out of memory; deinit either way. */
bool counts_take(struct counts *counts, const struct crew *crew);
void counts_deinit(struct counts *counts);
