#include "decoder/calls/unwinding.h"

#include "decoder/calls/parked.h"
#include "decoder/code/symbols/landing_pads.h"

enum {
	MAX_SAVED_CONTEXTS = 64,
	DEEPEST_LONGJMP = 4, /* frames of the C library */
};

/* A call to setjmp. Its address alone does not tell which frame of a recursion made it. */
struct saved_context {
	uint64_t address, serial;
	size_t depth;
};

void save_context(struct mover it, uint64_t address)
{
	struct call_stack *stack = it.stack;
	struct saved_context saved = { address, top(it)->serial, depth_of(it) };

	while (stack->saved.count && vec_last(&stack->saved)->depth > saved.depth)
		stack->saved.count--;
	if (stack->saved.count == MAX_SAVED_CONTEXTS)
		vec_drop_first(&stack->saved, 1);
	it.stacks->out_of_memory |= !vec_push(&stack->saved, saved);
}

size_t depth_saved_at(struct mover it, uint64_t address)
{
	for (size_t i = it.stack->saved.count; i--;) {
		const struct saved_context *saved = &it.stack->saved.items[i];

		if (saved->address == address && saved->depth <= depth_of(it) &&
		    frame_at(it, saved->depth)->serial == saved->serial)
			return saved->depth;
	}
	return 0;
}

/* The depth of the frame that an exception lands in at @to, or 0. */
static size_t depth_catching_at(struct mover it, struct target to)
{
	const struct image *image = to.code->dso ? to.code->dso->image : NULL;

	if (!image || !image->symbols || !image->symbols->handlers.count)
		return 0;

	uint64_t pad =
		view_locate(&it.stack->view, it.stacks->finder.store, to.address).link_address;

	for (size_t depth = is_landing_pad(image, pad) ? depth_of(it) : 0; depth > 1; depth--) {
		const struct call_frame *callee = frame_at(it, depth);
		uint64_t call = callee->return_address - (callee->first_origin != ORIGIN_SIGNAL);

		if (callee[-1].at.code->dso == to.code->dso &&
		    landing_pad_of(image, call - (to.address - pad)) == pad)
			return depth - 1;
	}
	return 0;
}

/* Go's scheduler is called from a goroutine, which another thread can resume meanwhile. */
static void park_in_other_threads(struct mover it, uint64_t address)
{
	vec_foreach (stack, &it.stacks->switchers) {
		struct mover other = { it.stacks, *stack };
		size_t depth = *stack != it.stack && (*stack)->pid == it.stack->pid
				       ? depth_returning_to(other, address)
				       : 0;

		if (depth && depth < depth_of(other) && frame_at(other, depth)->has_switched &&
		    (*stack)->state != FLOW_LOST && !top(other)->kernel_depth)
			park_beneath(other, depth);
	}
}

/* A stack that is left by longjmp or the like waits where its caller has saved a context. */
static void park_stack(struct mover it)
{
	const struct saved_context *found = NULL;

	/* The outermost: swapcontext can itself be made of getcontext and setcontext. */
	vec_foreach (saved, &it.stack->saved)
		if (depth_of(it) - saved->depth - 1 < DEEPEST_LONGJMP &&
		    frame_at(it, saved->depth)->serial == saved->serial &&
		    frame_at(it, saved->depth + 1)->function->loads_context &&
		    (!found || saved->depth <= found->depth))
			found = saved;
	if (found) {
		pop_to(it, found->depth + 1, FATE_UNWOUND);
		top(it)->return_address = found->address;
	}
	park_to(it, 0);
}

bool resume_parked(struct mover it, struct target to)
{
	size_t depth = depth_returning_to(it, to.address);

	if (depth && !frame_at(it, depth)->has_switched && !depth_saved_at(it, to.address))
		return false;
	if (depth < depth_of(it))
		park_in_other_threads(it, to.address);
	if (!parked_waits_at(it, to.address))
		return false;
	park_stack(it);
	resume_at(it, to.address);
	if (depth_of(it))
		return_from(it, depth_of(it), to);
	return true;
}

/* Without a record of the place, the flow is taken to land in the innermost frame that fits. */
static bool unwind(struct mover it, struct target to)
{
	size_t depth = depth_returning_to(it, to.address);

	if (depth) {
		if (frame_at(it, depth)->has_switched)
			park_to(it, depth);
		return_from(it, depth, to);
		return true;
	}
	if (to.is_entry && to.code->role != ROLE_PART)
		return false;
	depth = depth_of_family(it, to.code->family);
	if (!depth)
		return false;
	pop_to(it, depth, FATE_UNWOUND);
	/* On Arm, each context goes on inside swapcontext, whose return then tells which it is. */
	top(it)->has_switched |= top(it)->function->loads_context;
	return true;
}

bool land(struct mover it, struct target to)
{
	size_t depth = depth_catching_at(it, to);

	if (!depth && resume_parked(it, to))
		return true;
	depth = depth ?: depth_saved_at(it, to.address);
	if (depth)
		pop_to(it, depth, FATE_UNWOUND);
	return depth || unwind(it, to);
}

void start_stack(struct mover it, struct target to)
{
	park_stack(it);
	if (to.is_entry)
		end_push(it, begin_frame(it, to, ORIGIN_NEW_STACK, 0));
	else
		find_frame(it, to, false);
}
