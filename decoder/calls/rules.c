#include "decoder/calls/rules.h"

#include "decoder/calls/parked.h"
#include "decoder/code/symbols/landing_pads.h"

enum {
	MAX_SAVED_CONTEXTS = 64,
	DEEPEST_LONGJMP = 4, /* frames of the C library */
	LONGEST_SYSCALL = 4, /* an interrupted one is entered again */
	LONGEST_TRAP = 8,    /* that a retpoline calls over */
};

/* A call to setjmp. Its address alone does not tell which frame of a recursion made it. */
struct saved_context {
	uint64_t address, serial;
	size_t depth;
};

static bool is_in_kernel(const struct call_frame *frame)
{
	return frame->kernel_depth || frame->function->in_kernel;
}

/* ---- New frames ---- */

static const struct function *function_of(struct mover it, struct target to)
{
	return to.code->role == ROLE_UNKNOWN
		       ? find_unknown_function(&it.stacks->finder, &it.stack->view, to.address)
		       : to.code;
}

static struct call_frame *begin_frame(struct mover it, struct target to, enum frame_origin origin,
				      uint64_t return_address)
{
	struct call_frame *frame = begin_push(it, function_of(it, to));

	frame->at.code = to.code;
	frame->address = to.address;
	frame->return_address = return_address;
	frame->origin = frame->first_origin = (uint8_t)origin;
	return frame;
}

/* The flow is in a function whose entry was not seen. It @is_caller if it was returned to. */
static void find_frame(struct mover it, struct target to, bool is_caller)
{
	struct call_frame *frame = begin_frame(it, to, ORIGIN_FOUND, 0);
	struct site before = site_at(it, to.address - (is_caller && !to.is_entry)).site;

	frame->is_caller = is_caller && !to.is_entry && !frame->is_late;
	if (before.code == to.code && !to.is_entry)
		frame->at = before;
	end_push(it, frame);
}

static void tail_call(struct mover it, struct target to, uint64_t from)
{
	replace_frame(it, function_of(it, to), to.code, from, to.address);
}

/* ---- Leaving several frames ---- */

static void save_context(struct mover it, uint64_t address)
{
	struct call_stack *stack = it.stack;
	struct saved_context saved = { address, top(it)->serial, depth_of(it) };

	while (stack->saved.count && vec_last(&stack->saved)->depth > saved.depth)
		stack->saved.count--;
	if (stack->saved.count == MAX_SAVED_CONTEXTS)
		vec_drop_first(&stack->saved, 1);
	it.stacks->out_of_memory |= !vec_push(&stack->saved, saved);
}

/* The depth of the frame that called setjmp before @address, or 0. */
static size_t depth_saved_at(struct mover it, uint64_t address)
{
	for (size_t i = it.stack->saved.count; i--;) {
		const struct saved_context *saved = &it.stack->saved.items[i];

		if (saved->address == address && saved->depth <= depth_of(it) &&
		    frame_at(it, saved->depth)->serial == saved->serial)
			return saved->depth;
	}
	return 0;
}

/* The frame at @depth returns. With no caller left, the flow has found one. */
static void return_from(struct mover it, size_t depth, struct target to)
{
	pop_to(it, depth, FATE_UNWOUND);
	pop(it, FATE_RETURNED);
	if (!depth_of(it))
		find_frame(it, to, true);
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

/* Whether the flow goes to a stack that waits at @to. The last frame may wait there too. */
static bool resume_parked(struct mover it, struct target to)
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

/* Whether something that is known waits for the flow at @to. */
static bool land(struct mover it, struct target to)
{
	size_t depth = depth_catching_at(it, to);

	if (!depth && resume_parked(it, to))
		return true;
	depth = depth ?: depth_saved_at(it, to.address);
	if (depth)
		pop_to(it, depth, FATE_UNWOUND);
	return depth || unwind(it, to);
}

/* Nothing explains the flow, so it is on a stack that has not been seen. */
static void start_stack(struct mover it, struct target to)
{
	park_stack(it);
	if (to.is_entry)
		end_push(it, begin_frame(it, to, ORIGIN_NEW_STACK, 0));
	else
		find_frame(it, to, false);
}

/* ---- The kernel ---- */

static void enter_kernel(struct mover it, struct target to, enum frame_origin origin,
			 uint64_t return_address, bool is_system_call)
{
	struct call_frame *frame = begin_frame(it, to, origin, return_address);

	frame->kernel_depth = (uint32_t)depth_of(it);
	frame->is_system_call = is_system_call;
	end_push(it, frame);
}

/*
 * The frames do not explain the flow in the kernel. Where only some threads are traced, that
 * follows each switch: tracing stops in one callee of the scheduler, and starts in another. The
 * outer frames stay, and those that the flow returns through lie on them until it has got there.
 */
static void rejoin_kernel(struct mover it, struct target to, bool returns)
{
	size_t entry = top(it)->kernel_depth;
	bool is_found = returns && !top(it)->return_address;
	size_t depth = is_found ? 0 : depth_of_family(it, SCHEDULER_FAMILY);

	if (depth && depth >= entry)
		pop_to(it, depth, FATE_LOST);
	else if (returns && depth_of(it) > entry)
		pop(it, is_found ? FATE_RETURNED : FATE_LOST);
	depth = depth_of_family(it, to.code->family);
	if (depth && depth >= entry && !to.is_entry)
		pop_to(it, depth, FATE_LOST);
	else
		find_frame(it, to, returns && !depth_of(it));
}

static void return_in_kernel(struct mover it, struct target to, uint64_t from)
{
	size_t entry = top(it)->kernel_depth;
	size_t depth = depth_returning_to(it, to.address);

	if (depth > entry)
		return_from(it, depth, to);
	else if (depth_of(it) == entry && top(it)->origin != ORIGIN_FOUND)
		tail_call(it, to, from); /* as Arm's trampoline goes to the vectors */
	else
		rejoin_kernel(it, to, true);
}

/* Close the innermost entry to the kernel, or all of them. The flow is then to come back. */
static void leave_kernel(struct mover it, bool leaves_all, enum frame_fate fate)
{
	struct call_stack *stack = it.stack;

	do {
		size_t entry = top(it)->kernel_depth;

		stack->expected = entry ? frame_at(it, entry)->return_address : 0;
		stack->left_by = entry && frame_at(it, entry)->is_system_call
					 ? AUXFLOW_KIND_SYSCALL
					 : AUXFLOW_KIND_INTERRUPT;
		pop_to(it, entry ? entry - 1 : 0, fate);
	} while (leaves_all && depth_of(it) && top(it)->function->in_kernel);
	stack->state = FLOW_LEFT;
}

/* ---- Branches ---- */

/* Whether @code can be a part of the frame's function that its name does not tell of. */
static bool may_adopt(const struct call_frame *frame, const struct function *code)
{
	return code->dso == frame->at.code->dso && frame->function->role != ROLE_STUB &&
	       (!code->linkage_name || code->role == ROLE_PART);
}

static void adopt(struct mover it, const struct function *code)
{
	if (code->symbol && !code->linkage_name)
		function_join_family(&it.stacks->finder, code, top(it)->function);
	top(it)->at.code = code;
}

/* A direct jump, or flow that runs on into the next function. */
static void jump(struct mover it, struct target to, uint64_t from, bool is_conditional)
{
	struct call_frame *frame = top(it);
	bool is_part = to.code->role == ROLE_PART || (is_conditional && to.is_entry);

	if (stays_in(frame, to.code))
		return;
	if (!may_adopt(frame, to.code) || to.code->role == ROLE_UNKNOWN ||
	    (to.is_entry && !is_part))
		tail_call(it, to, from);
	else if (is_part)
		adopt(it, to.code);
	else
		frame->at.code = to.code; /* assembly code that several functions share */
}

static void jump_indirectly(struct mover it, struct target to, uint64_t from)
{
	struct call_frame *frame = top(it);
	bool is_start =
		to.is_entry && (to.code->role != ROLE_PART || frame->function->role == ROLE_STUB);

	if (stays_in(frame, to.code) && !frame->function->is_folded)
		return;
	if (to.address == frame->return_address && !frame->has_switched) {
		return_from(it, depth_of(it), to);
	} else if (is_in_kernel(frame)) {
		if (!frame->return_address && !is_start)
			rejoin_kernel(it, to, true);
		else if (!stays_in(frame, to.code))
			tail_call(it, to, from);
	} else if (frame->has_switched) {
		if (!land(it, to))
			start_stack(it, to);
	} else if (is_start || frame->function->role == ROLE_STUB) {
		if (!stays_in(frame, to.code))
			tail_call(it, to, from);
	} else if (to.code->role == ROLE_UNKNOWN && !depth_saved_at(it, to.address)) {
		tail_call(it, to, from);
	} else if (!stays_in(frame, to.code) && !land(it, to)) {
		if (may_adopt(frame, to.code))
			adopt(it, to.code);
		else
			start_stack(it, to);
	}
}

static void call(struct mover it, struct target to, const struct branch *branch)
{
	struct call_stack *stack = it.stack;
	struct call_frame *frame = top(it);
	bool is_inner = to.is_entry ? false
			: to.code->symbol
				? to.code == site_at(it, branch->from).site.code
				: to.code->in_kernel && to.address - branch->next <= LONGEST_TRAP;

	if (!to.is_entry && to.address == branch->next)
		return; /* it only fetches the IP */
	if (is_inner) {
		frame->inner_calls = (uint8_t)MIN(frame->inner_calls + 1, UINT8_MAX);
		stack->inner_returns[1] = stack->inner_returns[0];
		stack->inner_returns[0] = branch->next;
		return;
	}
	if (to.code->saves_context)
		save_context(it, branch->next);
	if (frame->has_switched && !stack->calls_on_other_stack) {
		stack->calls_on_other_stack = true;
		it.stacks->out_of_memory |= !vec_push(&it.stacks->switchers, stack);
	}
	/* What follows that call can be the landing pad of an outer frame of the same function. */
	frame = begin_frame(it, to, ORIGIN_CALL, branch->next - to.code->resumes_unwinding);
	frame->call_site = branch->from;
	end_push(it, frame);
}

/* A return that ends a retpoline stands for a jump, or for a call if an inner call led to that. */
static void end_retpoline(struct mover it, struct target to, uint64_t from)
{
	struct call_frame *frame = top(it);

	if (frame->inner_calls-- == 2 && to.is_entry && !frame->function->is_folded) {
		frame->inner_calls = 0;
		call(it, to, &(struct branch){ .from = from, .next = it.stack->inner_returns[1] });
	} else if (!frame->return_address && !to.is_entry && !stays_in(frame, to.code) &&
		   !is_in_kernel(frame) && !frame->awaits) {
		return_from(it, depth_of(it), to);
	} else {
		jump_indirectly(it, to, from);
	}
}

/* A handler returns to code that ends the signal. What a signal made the thread call does not. */
static void leave_handler(struct mover it, struct target to, uint64_t from)
{
	bool is_back = !to.is_entry && to.code->role != ROLE_UNKNOWN && depth_of(it) > 1 &&
		       frame_at(it, depth_of(it) - 1)->at.code == to.code;

	if (is_back || top(it)->ends_signal) {
		return_from(it, depth_of(it), to);
		return;
	}
	tail_call(it, to, from);
	top(it)->ends_signal = true;
}

static void go_back(struct mover it, struct target to, uint64_t from)
{
	struct call_frame *frame = top(it);

	if (to.address == frame->return_address && !frame->has_switched) {
		return_from(it, depth_of(it), to);
	} else if (frame->inner_calls && !frame->has_switched) {
		end_retpoline(it, to, from);
	} else if (is_in_kernel(frame)) {
		return_in_kernel(it, to, from);
	} else if (frame->has_switched) {
		if (!land(it, to))
			start_stack(it, to);
	} else if (frame->first_origin == ORIGIN_SIGNAL) {
		leave_handler(it, to, from);
	} else if (!frame->return_address) {
		if (!resume_callers(it, to.address) && !resume_parked(it, to))
			return_from(it, depth_of(it), to);
	} else if (to.is_entry && to.code->role != ROLE_PART) {
		tail_call(it, to, from);
	} else if (!land(it, to)) {
		start_stack(it, to);
	}
}

/* ---- Coming back ---- */

static bool is_expected(const struct call_stack *stack, uint64_t address)
{
	return stack->expected && stack->expected - address <= LONGEST_SYSCALL;
}

/* After an exec, other code lies where the thread was. */
static bool has_run_exec(struct mover it, struct target to)
{
	return (to.is_entry && to.code->starts_process) ||
	       site_at(it, top(it)->address).site.code->dso != top(it)->function->dso;
}

/* The kernel, or code that is not traced, sends a thread somewhere else than where it left. */
static void divert(struct mover it, struct target to)
{
	struct call_stack *stack = it.stack;
	bool was_called =
		stack->left_by == AUXFLOW_KIND_CALL || stack->left_by == AUXFLOW_KIND_JUMP;
	bool may_be_entry = to.is_entry || (to.code->role == ROLE_UNKNOWN &&
					    to.address - stack->expected > LONGEST_SYSCALL);
	size_t depth = depth_returning_to(it, to.address);
	/* A handler can also call sigreturn itself. */
	bool returns = depth && (frame_at(it, depth)->first_origin == ORIGIN_SIGNAL
					 ? stack->left_by == AUXFLOW_KIND_SYSCALL
					 : depth == depth_of(it));

	if (has_run_exec(it, to)) {
		pop_to(it, 0, FATE_LOST);
		find_frame(it, to, false);
	} else if (returns) {
		return_from(it, depth, to);
	} else if (may_be_entry && stack->expected && !depth_saved_at(it, to.address) &&
		   (to.is_entry || !depth)) {
		end_push(it, begin_frame(it, to, was_called ? ORIGIN_CALL : ORIGIN_SIGNAL,
					 stack->expected));
	} else if (!stays_in(top(it), to.code) && !land(it, to)) {
		if (may_adopt(top(it), to.code))
			adopt(it, to.code);
		else
			start_stack(it, to);
	}
}

/* No trace was lost since the flow left. */
static void come_back(struct mover it, struct target to)
{
	struct call_stack *stack = it.stack;

	if (depth_of(it) && top(it)->function->in_kernel && !to.code->in_kernel)
		leave_kernel(it, true, FATE_LOST);
	if (depth_of(it) && top(it)->ends_signal && stack->left_by == AUXFLOW_KIND_SYSCALL &&
	    !to.code->in_kernel) {
		stack->expected = top(it)->return_address;
		pop(it, FATE_RETURNED);
	}
	if (!depth_of(it))
		find_frame(it, to, stack->left_by != AUXFLOW_KIND_NONE);
	else if (is_expected(stack, to.address))
		return;
	else if (!top(it)->function->in_kernel && to.code->in_kernel)
		enter_kernel(it, to, ORIGIN_FOUND, stack->expected,
			     stack->left_by == AUXFLOW_KIND_SYSCALL);
	else if (!is_in_kernel(top(it)))
		divert(it, to);
	else if (!stays_in(top(it), to.code))
		rejoin_kernel(it, to, false);
}

void follow_arrival(struct mover it, uint64_t address)
{
	struct call_stack *stack = it.stack;
	enum flow_state state = stack->state;
	struct target to = target_at(it, address);
	size_t depth = state == FLOW_LACKED_CODE ? depth_returning_to(it, address) : 0;

	if (state == FLOW_LEFT) {
		come_back(it, to);
	} else if (depth > 1) {
		pop_to(it, depth - 1, FATE_LOST);
	} else if (state == FLOW_GOES_ON && depth_of(it) && address != stack->expected &&
		   top(it)->function->in_kernel && to.code->in_kernel) {
		rejoin_kernel(it, to, false); /* the thread changed at another place than before */
	} else if (state > FLOW_LEFT || address != stack->expected || !depth_of(it)) {
		pop_to(it, 0, FATE_LOST);
		find_frame(it, to, false);
	}
	stack->state = FLOW_GOES_ON;
	stack->expected = address;
}

void follow_new_site(struct mover it, uint64_t address, struct site site)
{
	if (site.code != top(it)->at.code) {
		jump(it, target_at(it, address), 0, false);
		if (site.code->is_folded)
			return;
	}
	top(it)->at = site;
	if (site.inlined || it.stack->inlined.count)
		show_inlined(it, address);
}

static void leave_sight(struct mover it, const struct branch *branch)
{
	struct call_stack *stack = it.stack;

	stack->state = FLOW_LEFT;
	stack->left_by = branch->kind;
	if (branch->kind == AUXFLOW_KIND_SYSRET) {
		leave_kernel(it, true, FATE_RETURNED);
	} else if (branch->kind == AUXFLOW_KIND_RETURN && !top(it)->inner_calls &&
		   top(it)->return_address) {
		stack->expected = top(it)->return_address;
		stack->left_by = top(it)->first_origin == ORIGIN_SIGNAL ? AUXFLOW_KIND_INTERRUPT
									: AUXFLOW_KIND_CALL;
		pop(it, FATE_RETURNED);
	}
}

void follow_branch(struct mover it, const struct branch *branch)
{
	struct target to = branch->to;

	it.stack->expected = to.address ?: branch->next;
	if (!to.address) {
		leave_sight(it, branch);
		return;
	}
	switch (branch->kind) {
	case AUXFLOW_KIND_CALL:
		call(it, to, branch);
		break;
	case AUXFLOW_KIND_RETURN:
		go_back(it, to, branch->from);
		break;
	case AUXFLOW_KIND_SYSCALL:
	case AUXFLOW_KIND_INTERRUPT:
		enter_kernel(it, to, ORIGIN_KERNEL, branch->next,
			     branch->kind == AUXFLOW_KIND_SYSCALL);
		break;
	case AUXFLOW_KIND_SYSRET:
		/* A return to the next instruction only serialises. */
		if (to.address == branch->next)
			break;
		leave_kernel(it, !to.code->in_kernel, FATE_RETURNED);
		follow_arrival(it, to.address);
		break;
	case AUXFLOW_KIND_NONE:
		break;
	default:
		if (branch->is_indirect || branch->kind == AUXFLOW_KIND_ABORT)
			jump_indirectly(it, to, branch->from);
		else
			jump(it, to, branch->from, branch->kind == AUXFLOW_KIND_CONDITIONAL);
	}
	if (!depth_of(it))
		find_frame(it, to, true);
}
