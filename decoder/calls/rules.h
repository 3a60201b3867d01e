/* What the flow does to a stack. After each of these it has a frame, unless the flow has left. */
#pragma once

#include "decoder/calls/frames.h"

/* Where a branch leads. */
struct target {
	uint64_t address; /* 0 if the flow leaves what is traced */
	const struct function *code;
	bool is_entry;
};

static inline struct target target_at(struct mover it, uint64_t address)
{
	struct found_site found = site_at(it, address);

	return (struct target){ address, found.site.code, found.is_entry };
}

/* A branch, or an event that has no instruction. */
struct branch {
	uint64_t from, next; /* its address, and the one after it */
	struct target to;
	enum auxflow_kind kind;
	bool is_indirect;
};

/* The flow goes on at @address, which need not be where it was expected. */
void follow_arrival(struct mover it, uint64_t address);

/* It has run on to @address, whose site is not that of the last frame. */
void follow_new_site(struct mover it, uint64_t address, struct site site);

void follow_branch(struct mover it, const struct branch *branch);

/* Whether a call is no more than a new frame, if it goes to the entry of @callee. */
static inline bool call_is_plain(const struct function *caller, const struct function *callee)
{
	return !caller->may_switch_stacks && !callee->saves_context && !callee->resumes_unwinding;
}

/* Whether the frame's function goes on there. */
static inline bool stays_in(const struct call_frame *frame, const struct function *code)
{
	return code == frame->at.code || code->family == frame->function->family ||
	       code->is_folded || (code->role == ROLE_STUB && frame->function->role == ROLE_STUB);
}

/* Whether a jump from @code to the entry of @callee is a tail call, unless it stays in the frame.
 */
static inline bool jump_is_tail_call(const struct function *code, const struct function *callee,
				     bool is_conditional)
{
	return (code->role == ROLE_STUB || (code->role == ROLE_PLAIN && !code->may_switch_stacks &&
					    (callee->linkage_name || !is_conditional))) &&
	       (callee->role == ROLE_PLAIN ||
		(callee->role == ROLE_STUB && code->role != ROLE_STUB && !callee->is_folded)) &&
	       callee->family != code->family;
}

/* The frame keeps its place in the stack, and what goes with that. */
ALWAYS_INLINE void replace_frame(struct mover it, const struct function *function,
				 const struct function *code, uint64_t from, uint64_t to)
{
	struct call_stack *stack = it.stack;
	struct call_frame *frame = top(it);
	bool was_passed_over = frame->function->is_folded && stack->told < depth_of(it);

	pop(it, FATE_TAIL_CALL);
	stack->frames.count++;
	if (unlikely(it.stacks->finder.saw_chosen) && !frame->is_under_chosen &&
	    frame_is_inside_chosen(frame))
		frame->follows_chosen = frame->is_under_chosen = true;
	frame->function = function;
	frame->at = (struct site){ code, NULL };
	frame->address = to;
	frame->serial = ++it.stacks->serial;
	frame->inner_calls = 0;
	frame->is_resumed = frame->is_caller = frame->is_mixed = false;
	if (!was_passed_over) {
		frame->origin = ORIGIN_TAIL_CALL;
		frame->is_late = false;
		frame->call_site = from;
		start_meters(it, frame);
	}
	end_push(it, frame);
}

/* A plain call. It needs end_push(). */
ALWAYS_INLINE struct call_frame *begin_call(struct mover it, const struct function *callee,
					    uint64_t from, uint64_t next, uint64_t to)
{
	struct call_frame *frame = begin_push(it, callee);

	frame->return_address = next;
	frame->address = to;
	frame->call_site = from;
	return frame;
}
