/* What the flow does to a stack. After each of these it has a frame, unless the flow has left. */
#pragma once

#include "decoder/calls/transfers.h"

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
