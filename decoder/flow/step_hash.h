/* Steps as keys of a cache. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/flow/batch.h"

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
