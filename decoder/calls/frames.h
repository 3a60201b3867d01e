/* Adds and removes the frames of a stack, and keeps its listener up to date. */
#pragma once

#include "decoder/calls/stacks.h"

enum {
	MAX_DEPTH = 1 << 18, /* twice what 8 MB of the smallest real frames make */
};

/* The stacks and the one that is being worked on. */
struct mover {
	struct call_stacks *stacks;
	struct call_stack *stack;
};

static inline size_t depth_of(struct mover it)
{
	return it.stack->frames.count;
}

/* Depths count from 1. */
static inline struct call_frame *frame_at(struct mover it, size_t depth)
{
	assert(depth - 1 < depth_of(it));
	return &it.stack->frames.items[depth - 1];
}

static inline struct call_frame *top(struct mover it)
{
	return frame_at(it, depth_of(it));
}

static inline struct found_site site_at(struct mover it, uint64_t address)
{
	return find_site(&it.stacks->finder, &it.stack->view, address);
}

/* Whether the place where the frame is now lies inside the chosen function. */
static inline bool frame_is_inside_chosen(const struct call_frame *frame)
{
	return frame->is_under_chosen || frame->function->is_chosen ||
	       (frame->at.inlined && frame->at.inlined->is_inside_chosen);
}

/* Tell the listener all that it has yet to hear, unless the flow is hidden. */
void show_frames(struct mover it);
void show_pushed(struct mover it);
/* The last frame has come to @address, in another inlined call or in none. */
void show_inlined(struct mover it, uint64_t address);
void close_inlined(struct mover it, enum frame_fate fate);
/* Make room for one more frame. An empty stack always has that. */
void make_room(struct mover it);

/* One by one, as they were stored: a wider load would wait for that. */
ALWAYS_INLINE void start_meters(struct mover it, struct call_frame *frame)
{
	const volatile struct meters *now = &it.stack->now;

	frame->entry = (struct meters){ now->time, now->instructions, now->off_cpu, now->gaps };
	if (unlikely(it.stack->is_hidden))
		frame->is_late = true;
}

/*
 * Give the top of the stack a frame that holds only its meters and what it has from its caller.
 * Fill in the rest, and then call end_push().
 */
ALWAYS_INLINE struct call_frame *begin_push(struct mover it, const struct function *function)
{
	struct call_stack *stack = it.stack;

	if (unlikely(stack->frames.count == stack->frames.capacity))
		make_room(it);

	struct call_frame *frame = &stack->frames.items[stack->frames.count];
	bool has_caller = stack->frames.count++;

	/* Member by member: compilers clear a whole struct with a string instruction, which is
	 * slow. */
	frame->function = function;
	frame->at = (struct site){ function, NULL };
	frame->return_address = frame->address = frame->call_site = 0;
	frame->serial = ++it.stacks->serial;
	memset(&frame->user, 0, sizeof *frame - offsetof(struct call_frame, user));
	frame->kernel_depth = has_caller ? frame[-1].kernel_depth : 0;
	start_meters(it, frame);
	if (unlikely(it.stacks->finder.saw_chosen) && has_caller)
		frame->is_under_chosen = frame_is_inside_chosen(frame - 1);
	return frame;
}

ALWAYS_INLINE void tell_entry(struct mover it, struct call_frame *frame)
{
	struct call_listener *listener = it.stacks->listener;

	frame->is_shown = true;
	if (unlikely(it.stacks->out_of_memory || !listener->enter(listener, it.stack, frame)))
		it.stacks->out_of_memory = true;
	it.stack->depth++;
}

ALWAYS_INLINE void tell_exit(struct mover it, struct call_frame *frame, enum frame_fate fate)
{
	struct call_listener *listener = it.stacks->listener;

	if (!frame->is_shown)
		return;
	it.stack->depth--;
	if (unlikely(it.stacks->out_of_memory || !listener->leave(listener, it.stack, frame, fate)))
		it.stacks->out_of_memory = true;
}

/* A thunk waits for its target, unless something runs on top of it. */
static inline bool is_passed_over(struct mover it, const struct call_frame *frame)
{
	return frame->function->is_folded && it.stack->told && frame == top(it);
}

ALWAYS_INLINE void end_push(struct mover it, struct call_frame *frame)
{
	struct call_stack *stack = it.stack;

	if (likely(stack->shows_all && stack->told + 1 == stack->frames.count &&
		   !frame->function->is_folded && !frame->at.inlined)) {
		stack->told++;
		tell_entry(it, frame);
	} else if (!stack->is_hidden && it.stacks->listener) {
		show_pushed(it);
	}
}

/* The frame can still be read until the next push. */
ALWAYS_INLINE void pop(struct mover it, enum frame_fate fate)
{
	struct call_stack *stack = it.stack;

	if (likely(stack->told == stack->frames.count)) {
		if (unlikely(stack->inlined.count) &&
		    vec_last(&stack->inlined)->serial == top(it)->serial)
			close_inlined(it, fate);
		stack->told--;
		tell_exit(it, top(it), fate);
	}
	stack->frames.count--;
}

void pop_to(struct mover it, size_t depth, enum frame_fate fate);

/* The depth of the innermost frame that returns to @address, or that is of @family; or 0. */
size_t depth_returning_to(struct mover it, uint64_t address);
size_t depth_of_family(struct mover it, uint64_t family);
void frame_index_deinit(struct frame_index *index);
