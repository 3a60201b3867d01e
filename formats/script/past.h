/*
 * What perf remembers of a thread: its return addresses and last branches. Unlike decoder/calls,
 * it knows nothing of tail calls or of frames that were entered before the trace began.
 */
#pragma once

#include "formats/script/hops.h"
#include "formats/script/lines.h"

/* All zero is an empty one. */
struct past {
	VEC(uint64_t) callers;
	VEC(struct past_branch) branches; /* at least the last MAX_HISTORY */
};

/* These two give false when out of memory. */
bool past_follow_calls(struct past *past, const struct hop *hop);

static inline bool past_add_branch(struct past *past, struct past_branch branch)
{
	if (unlikely(past->branches.count == (size_t)4 * MAX_HISTORY)) {
		memcpy(past->branches.items, past->branches.items + (size_t)3 * MAX_HISTORY,
		       MAX_HISTORY * sizeof branch);
		past->branches.count = MAX_HISTORY;
	}
	return vec_push(&past->branches, branch);
}

/* Give @event as much of the past as @itrace asks for. */
void past_recall(const struct past *past, const struct itrace *itrace, struct script_event *event);

void past_free(struct past *past);
