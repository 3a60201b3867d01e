#include "formats/write/script/branches.h"

enum {
	MAX_KEPT_HOPS = 1 << 19 /* then it starts again */
};

_Static_assert((MAX_GROUP_STEPS) * (MAX_NODE_INSTRUCTIONS) <= UINT16_MAX,
	       "a digest counts in 16 bits");

bool digests_init(struct digests *digests, struct graph *graph, uint32_t kinds)
{
	*digests = (struct digests){ .graph = graph,
				     .kinds = kinds,
				     .slots = calloc(1 << DIGEST_BITS, sizeof *digests->slots) };
	return digests->slots && vec_reserve(&digests->branches, MAX_GROUP_STEPS);
}

void digests_deinit(struct digests *digests)
{
	free(digests->slots);
	vec_free(&digests->branches);
}

bool digest_make(struct digests *digests, const struct step *path, struct digest *digest)
{
	struct step steps[MAX_GROUP_STEPS];
	size_t count = path_expand(digests->graph, path, true, steps);

	if (digests->branches.count > MAX_KEPT_HOPS) {
		memset(digests->slots, 0, sizeof *digests->slots << DIGEST_BITS);
		digests->branches.count = 0;
	}
	if (!vec_reserve(&digests->branches, count))
		return false;
	*digest = (struct digest){ .path = *path,
				   .first_branch = digests->branches.count & INT32_MAX,
				   .only_jumps = true };
	for (const struct step *step = steps; step < steps + count; step++) {
		digest->instructions += digests->graph->nodes[step->node].instructions;
		if (step->kind && (digests->kinds >> step->kind & 1 || !step->to)) {
			digests->branches.items[digests->branches.count++] =
				branch_of(digests->graph, step);
			digest->branch_count++;
			if (step->kind >= AUXFLOW_KIND_CALL || !step->to)
				digest->only_jumps = false;
		}
	}
	return true;
}
