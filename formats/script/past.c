#include "formats/script/past.h"

/* Calls that never return, as with longjmp, must not use up memory or make returns slow. */
enum {
	MAX_CALLERS = 1 << 16
};

static void return_to(struct past *past, uint64_t address)
{
	for (size_t depth = past->callers.count; depth--;) {
		if (past->callers.items[depth] == address) {
			past->callers.count = depth;
			return;
		}
	}
}

bool past_follow_calls(struct past *past, const struct hop *hop)
{
	uint64_t next = hop->from + hop->size;

	switch (hop->kind) {
	case AUXFLOW_KIND_CALL:
	case AUXFLOW_KIND_SYSCALL:
	case AUXFLOW_KIND_INTERRUPT:
		if (past->callers.count == MAX_CALLERS)
			past->callers.count = 0;
		/* A call to the next instruction only reads its own address. */
		return !hop->to || hop->to == next || vec_push(&past->callers, next);
	case AUXFLOW_KIND_RETURN:
	case AUXFLOW_KIND_SYSRET:
	case AUXFLOW_KIND_BEGIN:
		return_to(past, hop->to);
		return true;
	default:
		return true;
	}
}

void past_recall(const struct past *past, const struct itrace *itrace, struct script_event *event)
{
	event->has_chain = itrace->chain_size;
	event->caller_count =
		event->has_chain ? MIN(past->callers.count, itrace->chain_size - 1) : 0;
	if (event->caller_count)
		event->callers = past->callers.items + past->callers.count - event->caller_count;
	event->branch_count = MIN(past->branches.count, itrace->last_branches);
	if (event->branch_count)
		event->branches = past->branches.items + past->branches.count - event->branch_count;
}

void past_free(struct past *past)
{
	vec_free(&past->callers);
	vec_free(&past->branches);
}
