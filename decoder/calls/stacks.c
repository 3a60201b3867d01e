#include "decoder/calls/stacks.h"

enum {
	MAX_DEPTH = 1 << 18, /* twice what 8 MB of the smallest real frames make */
	MAX_SAVED_CONTEXTS = 64,
	LONGEST_SYSCALL = 4, /* an interrupted one is entered again */
};

/* A call to setjmp. Its address alone does not tell which frame of a recursion made it. */
struct saved_context {
	uint64_t address, serial;
	size_t depth;
};

/* The stacks and the one that is being worked on. */
struct mover {
	struct call_stacks *stacks;
	struct call_stack *stack;
};

static struct call_frame *top(struct mover it)
{
	return it.stack->frames.count ? vec_last(&it.stack->frames) : NULL;
}

static struct function_range find(struct mover it, uint64_t address)
{
	struct function_range found =
		find_function(&it.stacks->finder, &it.stack->context.view, address);

	it.stacks->out_of_memory |= !found.function;
	return found;
}

static bool is_entry(struct function_range at, uint64_t address)
{
	return at.size && at.start == address;
}

/* ---- Frames ---- */

static void pop(struct mover it, enum frame_fate fate)
{
	struct call_listener *listener = it.stacks->listener;

	if (listener && !it.stacks->out_of_memory &&
	    !listener->leave(listener, it.stack, top(it), fate))
		it.stacks->out_of_memory = true;
	it.stack->frames.count--;
}

static void pop_to(struct mover it, size_t depth, enum frame_fate fate)
{
	while (it.stack->frames.count > depth)
		pop(it, fate);
}

/* @frame has its function, return address and origins. */
ALWAYS_INLINE void push(struct mover it, struct call_frame frame)
{
	struct call_listener *listener = it.stacks->listener;

	if (!frame.at.function)
		return;
	if (it.stack->frames.count == MAX_DEPTH)
		pop_to(it, 0, FATE_LOST);
	frame.serial = ++it.stacks->serial;
	frame.entry_time = it.stack->time;
	frame.entry_instructions = it.stack->instructions;
	frame.entry_off_cpu = it.stack->off_cpu;
	frame.entry_gaps = it.stack->gaps;
	frame.is_inside_chosen |=
		frame.at.function->is_chosen || call_stack_is_inside_chosen(it.stack);
	if (frame.is_inside_chosen && !call_stack_is_inside_chosen(it.stack))
		it.stack->chosen_depth = it.stack->frames.count;

	if (!vec_push(&it.stack->frames, frame) || (listener && !it.stacks->out_of_memory &&
						    !listener->enter(listener, it.stack, top(it))))
		it.stacks->out_of_memory = true;
}

static void enter(struct mover it, struct function_range at, uint64_t return_address,
		  enum frame_origin origin)
{
	push(it, (struct call_frame){ .at = at,
				      .return_address = return_address,
				      .origin = origin,
				      .base_origin = origin });
}

static void tail_call(struct mover it, struct function_range at)
{
	struct call_frame caller = *top(it);

	pop(it, FATE_RETURNED);
	push(it, (struct call_frame){ .at = at,
				      .return_address = caller.return_address,
				      .origin = ORIGIN_TAIL_CALL,
				      .base_origin = caller.base_origin,
				      .is_inside_chosen = caller.is_inside_chosen });
}

/* The depth of the frames under the latest entry to the kernel, or 0. */
static size_t depth_outside_kernel(struct mover it, bool *is_in_kernel)
{
	size_t depth = it.stack->frames.count;

	while (depth && it.stack->frames.items[depth - 1].base_origin != ORIGIN_KERNEL)
		depth--;
	*is_in_kernel = depth;
	return depth ? depth - 1 : 0;
}

/* Nothing on the stack explains the flow. A switch of kernel stacks spares the user's frames. */
static void start_again(struct mover it, struct function_range at)
{
	bool is_in_kernel;
	size_t depth = depth_outside_kernel(it, &is_in_kernel);
	uint64_t return_address = is_in_kernel ? it.stack->frames.items[depth].return_address : 0;

	pop_to(it, depth, FATE_LOST);
	push(it, (struct call_frame){ .at = at,
				      .return_address = return_address,
				      .origin = ORIGIN_FOUND,
				      .base_origin = is_in_kernel ? ORIGIN_KERNEL : ORIGIN_FOUND });
}

/* Close the frame that returns to @address, and all above it. False if there is none. */
static bool return_through(struct mover it, uint64_t address, enum frame_fate fate)
{
	for (size_t depth = top(it) ? it.stack->frames.count : 0; depth--;) {
		const struct call_frame *frame = &it.stack->frames.items[depth];
		bool may_restart =
			frame->base_origin == ORIGIN_SIGNAL || frame->base_origin == ORIGIN_KERNEL;

		if (frame->return_address &&
		    frame->return_address - address <= (may_restart ? LONGEST_SYSCALL : 0)) {
			pop_to(it, depth + 1, fate);
			pop(it, fate == FATE_LOST ? FATE_LOST : FATE_RETURNED);
			return true;
		}
	}
	return false;
}

/* longjmp and exceptions land in the middle of a function that is on the stack. */
static bool unwind_into(struct mover it, struct function_range at, uint64_t address)
{
	const struct call_stack *stack = it.stack;

	for (size_t i = stack->saved.count; i--;) {
		const struct saved_context *saved = &stack->saved.items[i];

		if (saved->address == address && saved->depth <= stack->frames.count &&
		    stack->frames.items[saved->depth - 1].serial == saved->serial) {
			pop_to(it, saved->depth, FATE_UNWOUND);
			return true;
		}
	}
	for (size_t depth = stack->frames.count; depth; depth--) {
		if (stack->frames.items[depth - 1].at.function == at.function) {
			pop_to(it, depth, FATE_UNWOUND);
			return true;
		}
	}
	return false;
}

static void save_context(struct mover it, uint64_t address)
{
	struct call_stack *stack = it.stack;
	struct saved_context saved = { address, top(it)->serial, stack->frames.count };

	while (stack->saved.count && vec_last(&stack->saved)->depth > saved.depth)
		stack->saved.count--;
	if (stack->saved.count == MAX_SAVED_CONTEXTS)
		memmove(stack->saved.items, stack->saved.items + 1,
			--stack->saved.count * sizeof saved);
	it.stacks->out_of_memory |= !vec_push(&stack->saved, saved);
}

/* ---- Branches ---- */

static bool stays_in(const struct call_frame *frame, struct function_range at)
{
	return !at.function || same_function(frame->at.function, at.function) ||
	       at.function->is_cold_part;
}

ALWAYS_INLINE void jump(struct mover it, uint64_t target, bool is_indirect)
{
	if (target - top(it)->at.start < top(it)->at.size)
		return;

	struct function_range at = find(it, target);

	if (stays_in(top(it), at))
		return;
	if (!is_indirect || !at.size || is_entry(at, target))
		tail_call(it, at);
	else if (!unwind_into(it, at, target))
		start_again(it, at);
}

static void call(struct mover it, uint64_t target, uint64_t return_address)
{
	struct call_frame *caller = top(it);

	if (target == return_address)
		return; /* it only fetches the IP */
	if (target - caller->at.start < caller->at.size && target != caller->at.start) {
		caller->hidden_calls++;
		return;
	}

	struct function_range at = find(it, target);

	if (at.function && at.function->saves_context)
		save_context(it, return_address);
	enter(it, at, return_address, ORIGIN_CALL);
}

static void go_back(struct mover it, uint64_t target)
{
	struct call_frame *frame = top(it);

	if (frame->hidden_calls && target != frame->return_address) {
		frame->hidden_calls--;
		jump(it, target, true);
		return;
	}
	if (likely(target == frame->return_address)) {
		pop(it, FATE_RETURNED);
		return;
	}

	struct function_range at = find(it, target);

	if (frame->base_origin == ORIGIN_SIGNAL ||
	    (is_entry(at, target) && frame->return_address)) {
		tail_call(it, at); /* to the code that ends a signal; or a return used as a jump */
	} else if (!frame->return_address) {
		pop(it, FATE_RETURNED);
		enter(it, at, 0, top(it) ? ORIGIN_FOUND : ORIGIN_RETURNED_TO);
	} else if (!return_through(it, target, FATE_UNWOUND) && !unwind_into(it, at, target)) {
		start_again(it, at);
	}
}

/* The flow is back from where it could not be seen, or from the kernel, at @address. */
static void come_back(struct mover it, uint64_t address, bool was_lost)
{
	struct call_stack *stack = it.stack;

	if (!was_lost && top(it) && stack->expected - address <= LONGEST_SYSCALL)
		return;
	if (stack->state != FLOW_LOST &&
	    return_through(it, address, was_lost ? FATE_LOST : FATE_RETURNED))
		return;

	struct function_range at = find(it, address);
	/* After an exec, other code lies where the thread was. */
	bool is_signal = !was_lost && top(it) && is_entry(at, address) &&
			 !at.function->starts_process &&
			 find(it, top(it)->at.start).function == top(it)->at.function;

	if (!is_signal)
		pop_to(it, 0, FATE_LOST);
	enter(it, at, is_signal ? stack->expected : 0, is_signal ? ORIGIN_SIGNAL : ORIGIN_FOUND);
}

static void leave_kernel(struct mover it, uint64_t target)
{
	bool is_in_kernel;
	size_t depth = depth_outside_kernel(it, &is_in_kernel);

	it.stack->expected = is_in_kernel ? it.stack->frames.items[depth].return_address : 0;
	pop_to(it, depth, FATE_RETURNED);
	it.stack->state = FLOW_LEFT;
	if (!target)
		return;
	come_back(it, target, false);
	it.stack->state = FLOW_GOES_ON;
	it.stack->expected = target;
}

void call_stack_arrive(struct call_stacks *stacks, struct call_stack *stack,
		       const struct step *step)
{
	struct mover it = { stacks, stack };
	uint64_t address = step->kind == AUXFLOW_KIND_BEGIN ? step->to : step->ip;

	if (unlikely(stack->state != FLOW_GOES_ON || address != stack->expected || !top(it))) {
		if (!address)
			return;
		if (stack->state == FLOW_GOES_ON)
			stack->state = FLOW_LOST; /* a filter has left some of it out */
		come_back(it, address, stack->state != FLOW_LEFT);
		stack->state = FLOW_GOES_ON;
		stack->expected = address;
	}
	if (!top(it))
		enter(it, find(it, address), 0, ORIGIN_FOUND);
	if (top(it))
		jump(it, address, false); /* it may have run on into the next function */
}

void call_stack_depart(struct call_stacks *stacks, struct call_stack *stack,
		       const struct step *step)
{
	struct mover it = { stacks, stack };
	const struct node *node = &stacks->nodes[step->node];
	uint64_t next = step->ip + node->size;

	stack->instructions += node->instructions;
	if (!top(it) || step->kind == AUXFLOW_KIND_BEGIN)
		return;
	stack->expected = step->to ? step->to : next;
	if (step->kind == AUXFLOW_KIND_SYSRET)
		leave_kernel(it, step->to);
	else if (!step->to)
		stack->state = FLOW_LEFT;
	else if (step->kind == AUXFLOW_KIND_CALL)
		call(it, step->to, next);
	else if (step->kind == AUXFLOW_KIND_RETURN)
		go_back(it, step->to);
	else if (step->kind == AUXFLOW_KIND_SYSCALL || step->kind == AUXFLOW_KIND_INTERRUPT)
		enter(it, find(it, step->to), next, ORIGIN_KERNEL);
	else if (step->kind != AUXFLOW_KIND_NONE)
		jump(it, step->to,
		     step->kind == AUXFLOW_KIND_ABORT || node_is_indirect(stacks->graph, node));
}

bool call_stacks_finish(struct call_stacks *stacks)
{
	vec_foreach (stack, &stacks->stacks)
		pop_to((struct mover){ stacks, *stack }, 0, FATE_LOST);
	return !stacks->out_of_memory;
}
