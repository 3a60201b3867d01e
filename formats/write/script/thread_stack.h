/*
 * What perf remembers of a thread: its return addresses and last branches. Unlike decoder/calls,
 * it knows nothing of tail calls or of frames that were entered before the trace began.
 */
#pragma once

#include "formats/write/script/lines.h"

/* All zero is an empty one. */
struct thread_stack {
	VEC(uint64_t) callers;
	VEC(struct branch) branches; /* at least the last MAX_HISTORY */
	int32_t cpu;                 /* on which those ran */
	bool is_in_graph;            /* of a function that --graph-function names */
	size_t graph_depth;          /* its `callers` there */
};

bool thread_stack_follow_calls(struct thread_stack *stack, const struct branch *branch);

static inline bool thread_stack_add_branches(struct thread_stack *stack,
					     const struct branch *branches, size_t count)
{
	if (unlikely(stack->branches.count >= (size_t)2 * MAX_HISTORY)) {
		memcpy(stack->branches.items,
		       stack->branches.items + stack->branches.count - MAX_HISTORY,
		       MAX_HISTORY * sizeof *branches);
		stack->branches.count = MAX_HISTORY;
	}
	if (!vec_reserve(&stack->branches, count + 1))
		return false;
	memcpy(stack->branches.items + stack->branches.count, branches, count * sizeof *branches);
	stack->branches.count += count;
	return true;
}

/* Give @event this much of the past. */
void thread_stack_recall(const struct thread_stack *stack, unsigned chain_size,
			 unsigned last_branches, struct script_event *event);

void thread_stack_free(struct thread_stack *stack);
