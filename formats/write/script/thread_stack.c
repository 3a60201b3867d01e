#include "formats/write/script/thread_stack.h"

/* Calls that never return, as with longjmp, must not use up memory or make returns slow. */
enum {
	MAX_CALLERS = 1 << 16
};

static void return_to(struct thread_stack *stack, uint64_t address)
{
	for (size_t depth = stack->callers.count; depth--;) {
		if (stack->callers.items[depth] == address) {
			stack->callers.count = depth;
			return;
		}
	}
}

bool thread_stack_follow_calls(struct thread_stack *stack, const struct branch *branch)
{
	uint64_t next = branch->from + branch->size;

	switch (branch->kind) {
	case AUXFLOW_KIND_CALL:
	case AUXFLOW_KIND_SYSCALL:
	case AUXFLOW_KIND_INTERRUPT:
		if (stack->callers.count == MAX_CALLERS)
			stack->callers.count = 0;
		/* A call to the next instruction only reads its own address. */
		return !branch->to || branch->to == next || vec_push(&stack->callers, next);
	case AUXFLOW_KIND_RETURN:
	case AUXFLOW_KIND_SYSRET:
	case AUXFLOW_KIND_BEGIN:
		return_to(stack, branch->to);
		return true;
	default:
		return true;
	}
}

void thread_stack_recall(const struct thread_stack *stack, unsigned chain_size,
			 unsigned last_branches, struct script_event *event)
{
	event->has_chain = chain_size;
	event->caller_count = event->has_chain ? MIN(stack->callers.count, chain_size - 1) : 0;
	if (event->caller_count)
		event->callers = stack->callers.items + stack->callers.count - event->caller_count;
	event->branch_count = MIN(stack->branches.count, last_branches);
	if (event->branch_count)
		event->branches =
			stack->branches.items + stack->branches.count - event->branch_count;
}

void thread_stack_free(struct thread_stack *stack)
{
	stack->is_in_graph = false;
	vec_free(&stack->callers);
	vec_free(&stack->branches);
}
