/* What a walk records, also as the key of a cache. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/code/graph.h"

/*
 * One execution of a node, or, with a NODE_EVENT, an event such as an interrupt.
 *
 * For a sink that asks for them, a step can be a *path* instead: all the steps of one group of
 * decisions from `node` on (see path_expand()). Then `ip` is the address of the node's region,
 * and `to` is set only if the code does not tell it.
 */
struct step {
	uint64_t ip;
	uint64_t to; /* 0 if the flow leaves what is traced */
	uint32_t node;
	uint32_t kind : 8;   /* enum auxflow_kind */
	uint32_t group : 24; /* of a path; else 0 */
};

/* Further kinds of step, for a sink that takes marks. `to` is their value. */
enum mark {
	MARK_SYNC = 0xf0, /* a PSB: its offset in the AUX ring. `ip` is 0 if tracing is off */
	MARK_TICKS,       /* the time in TSC ticks, which nanoseconds are too coarse to give back */
	MARK_CLOCK_RATIO, /* a CBR, whether or not it has changed */
};

typedef VEC(struct step) step_list;

static inline bool step_has_code(const struct step *step)
{
	return step->node >= FIRST_REAL_NODE;
}

_Static_assert(sizeof(struct step) == 3 * sizeof(uint64_t), "a step is compared as three words");

ALWAYS_INLINE uint64_t step_word(const struct step *step)
{
	return load64((const uint8_t *)step + offsetof(struct step, node));
}

/* Use its high bits. */
ALWAYS_INLINE uint64_t step_hash(const struct step *step, uint64_t seed)
{
	return hash_mix(hash_mix(step_word(step)) + step->to + seed);
}

ALWAYS_INLINE uint64_t steps_difference(const struct step *a, const struct step *b)
{
	return (a->ip ^ b->ip) | (a->to ^ b->to) | (step_word(a) ^ step_word(b));
}
