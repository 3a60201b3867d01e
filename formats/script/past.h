/*
 * What perf remembers of a thread: its return addresses and last branches. Unlike decoder/calls,
 * it knows nothing of tail calls or of frames that were entered before the trace began.
 */
#pragma once

#include "formats/script/lines.h"

/* All zero is an empty one. */
struct past {
	VEC(uint64_t) callers;
	VEC(struct hop) branches; /* at least the last MAX_HISTORY */
};

/* These two give false when out of memory. */
bool past_follow_calls(struct past *past, const struct hop *hop);

static inline bool past_add_branches(struct past *past, const struct hop *hops, size_t count)
{
	if (unlikely(past->branches.count >= (size_t)2 * MAX_HISTORY)) {
		memcpy(past->branches.items,
		       past->branches.items + past->branches.count - MAX_HISTORY,
		       MAX_HISTORY * sizeof *hops);
		past->branches.count = MAX_HISTORY;
	}
	if (!vec_reserve(&past->branches, count + 1))
		return false;
	memcpy(past->branches.items + past->branches.count, hops, count * sizeof *hops);
	past->branches.count += count;
	return true;
}

/* Give @event as much of the past as @itrace asks for. */
void past_recall(const struct past *past, const struct itrace *itrace, struct script_event *event);

void past_free(struct past *past);
