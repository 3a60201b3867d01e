/* What a path comes to for the replay, worked out once: its length, and the branches that matter.
 */
#pragma once

#include "formats/write/lines/line_cache.h"

/* A taken branch, or an event such as an interrupt. */
struct branch {
	uint64_t from, to;
	uint32_t node;
	uint8_t kind; /* enum auxflow_kind */
	uint8_t size; /* of its instruction */
};

static inline struct branch branch_of(const struct graph *graph, const struct step *step)
{
	const struct node *node = &graph->nodes[step->node];

	return (struct branch){ step->ip + node->size - node->last_size, step->to, step->node,
				step->kind, node->last_size };
}

struct digest {
	struct step path;
	uint16_t branch_count, instructions;
	uint32_t first_branch : 31;
	bool only_jumps : 1; /* no hop changes the call stack or ends the trace */
};

enum {
	DIGEST_BITS = 16
};

struct digests {
	struct graph *graph;
	uint32_t kinds; /* a bit for each that matters. So does any branch that ends the trace */
	struct digest *slots;
	VEC(struct branch) branches;
};

/* False when out of memory; deinit either way. */
bool digests_init(struct digests *digests, struct graph *graph, uint32_t kinds);
void digests_deinit(struct digests *digests);

bool digest_make(struct digests *digests, const struct step *path, struct digest *digest);

ALWAYS_INLINE struct digest *digest_slot(const struct digests *digests, const struct step *path)
{
	return &digests->slots[step_hash(path, path->ip) >> (64 - DIGEST_BITS)];
}

/* Valid until the next call. NULL when out of memory. */
ALWAYS_INLINE const struct digest *digest_of(struct digests *digests, const struct step *path)
{
	struct digest *digest = digest_slot(digests, path);

	return likely(!steps_difference(&digest->path, path)) || digest_make(digests, path, digest)
		       ? digest
		       : NULL;
}
