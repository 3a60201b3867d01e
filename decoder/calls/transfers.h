/* What one transfer of control can do to the last frames: begin, replace or end them. */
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

struct call_frame *begin_frame(struct mover it, struct target to, enum frame_origin origin,
			       uint64_t return_address);

/* The flow is in a function whose entry was not seen. It @is_caller if it was returned to. */
void find_frame(struct mover it, struct target to, bool is_caller);

void tail_call(struct mover it, struct target to, uint64_t from);

/* The frame at @depth returns. With no caller left, the flow has found one. */
void return_from(struct mover it, size_t depth, struct target to);
