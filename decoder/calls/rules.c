#include "decoder/calls/rules.h"

#include "decoder/calls/kernel_frames.h"
#include "decoder/calls/parked.h"
#include "decoder/calls/unwinding.h"

enum {
	LONGEST_SYSCALL = 4, /* an interrupted one is entered again */
	LONGEST_TRAP = 8,    /* that a retpoline calls over */
};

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
