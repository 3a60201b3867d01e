/* What a counting run found, for profiles and coverage: how often each node ran, and where to. */
#pragma once

#include "decoder/pipeline/crew.h"

struct counted_node {
	const struct node *node;
	uint64_t passes[2]; /* not taken, taken */
};

/* A taken branch whose target the code does not tell. */
struct counted_edge {
	const struct node *from;
	const struct region *region; /* of the target; NULL if its code is not known */
	uint32_t offset;
	uint64_t count;
};

struct census {
	bool wants_edges;
	VEC(struct counted_node) nodes;
	VEC(struct counted_edge) edges; /* one can come up several times */
};

/* Add up the workers of a counting run. False when out of memory; deinit either way. */
bool census_take(struct census *census, const struct crew *crew);
void census_deinit(struct census *census);
