/* What the flow does to a stack. After each of these it has a frame, unless the flow has left. */
#pragma once

#include "decoder/calls/frames.h"

/* A branch, or an event that has no instruction. */
struct branch {
	uint64_t from, next; /* its address, and the one after it */
	uint64_t to;         /* 0 if the flow leaves what is traced */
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

ALWAYS_INLINE void follow_plain_call(struct mover it, const struct function *callee, uint64_t from,
				     uint64_t next, uint64_t to)
{
	struct call_frame *frame = begin_push(it, callee);

	frame->return_address = next;
	frame->address = to;
	frame->call_site = from;
	end_push(it, frame);
}
