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

/* Whether a jump is a tail call for certain, if it goes from @code to the entry of @callee. */
static inline bool jump_is_tail_call(const struct function *code, const struct function *callee)
{
	return (code->role == ROLE_STUB ||
		(code->role == ROLE_PLAIN && !code->may_switch_stacks && callee->linkage_name)) &&
	       (callee->role == ROLE_PLAIN ||
		(callee->role == ROLE_STUB && code->role != ROLE_STUB && !callee->is_folded)) &&
	       callee->family != code->family;
}

/* The function at @to takes the place of the last frame. */
void follow_tail_call(struct mover it, const struct function *callee, uint64_t from, uint64_t to);

ALWAYS_INLINE void follow_plain_call(struct mover it, const struct function *callee, uint64_t from,
				     uint64_t next, uint64_t to)
{
	struct call_frame *frame = begin_push(it, callee);

	frame->return_address = next;
	frame->address = to;
	frame->call_site = from;
	end_push(it, frame);
}
