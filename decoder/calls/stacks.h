/*
 * Each thread's call stack, rebuilt from its flow in order. A frame is kept only while the flow
 * bears it out: where it does not, as after lost trace or a switch of stacks, the frames are closed
 * and the stack starts again from the function that is running.
 */
#pragma once

#include "decoder/calls/functions.h"
#include "decoder/flow/path_cache.h"
#include "decoder/flow/sink.h"

enum frame_origin {
	ORIGIN_CALL,
	ORIGIN_TAIL_CALL, /* it took the place of the frame that jumped to it */
	ORIGIN_KERNEL,    /* a system call, interrupt or exception */
	ORIGIN_SIGNAL,
	/* These were entered out of sight. */
	ORIGIN_FOUND,
	ORIGIN_RETURNED_TO, /* it had called all that came since the stack last started */
};

enum frame_fate {
	FATE_RETURNED, /* or made a tail call */
	FATE_UNWOUND,  /* by longjmp or an exception */
	FATE_LOST,     /* its end is out of sight */
};

struct call_frame {
	struct function_range at;
	uint64_t return_address; /* 0 if not known */
	uint64_t serial;
	uint64_t entry_time, entry_instructions, entry_gaps; /* the thread's, when it was entered */
	uint64_t entry_off_cpu;
	uint32_t hidden_calls; /* within the function, as a retpoline makes */
	enum frame_origin origin;
	enum frame_origin base_origin; /* of the first frame in its place, before tail calls */
	bool is_inside_chosen;
};

struct call_stack {
	struct context context; /* its latest */
	uint64_t time, instructions, gaps;
	uint64_t off_cpu;         /* the part of the time so far that it was switched out */
	uint64_t switched_out_at; /* or 0 while it runs */
	VEC(struct call_frame) frames;
	uint64_t expected; /* where the flow should go on; 0 if that is not known */
	enum {
		FLOW_GOES_ON,
		FLOW_LEFT,
		FLOW_LACKED_CODE,
		FLOW_LOST
	} state;
	VEC(struct saved_context) saved;
	size_t chosen_depth; /* of the outermost frame that is inside the chosen function */
	void *user;          /* the listener's */
};

/* Whether the frame's instructions and time are all of a call's. */
static inline bool frame_is_whole(const struct call_stack *stack, const struct call_frame *frame,
				  enum frame_fate fate)
{
	return frame->origin < ORIGIN_FOUND && fate != FATE_LOST &&
	       frame->entry_gaps == stack->gaps;
}

/* The frame is the last of the stack during both calls. */
struct call_listener {
	bool (*enter)(struct call_listener *listener, struct call_stack *stack,
		      const struct call_frame *frame);
	bool (*leave)(struct call_listener *listener, struct call_stack *stack,
		      const struct call_frame *frame, enum frame_fate fate);
};

struct call_stacks {
	struct call_listener *listener; /* or NULL */
	const struct graph *graph;
	const struct node *nodes;
	struct function_finder finder;
	struct path_cache paths;
	VEC(struct call_stack *) stacks;
	struct index_map index;
	uint64_t serial;
	bool out_of_memory;
};

/* @chosen names a function, or is NULL. */
bool call_stacks_init(struct call_stacks *stacks, struct auxflow_code *store, const char *chosen,
		      struct call_listener *listener);
void call_stacks_deinit(struct call_stacks *stacks);

/* Take the next span of a flow with DETAIL_RUNS, paths or not. */
bool call_stacks_take(struct call_stacks *stacks, const struct span_view *span);
/* The trace is over: close every frame. */
bool call_stacks_finish(struct call_stacks *stacks);

/* ---- call_stacks_take() in parts, for those who look at the stack at each step ---- */

struct call_stack *call_stack_of(struct call_stacks *stacks, const struct context *context,
				 uint64_t time);
/* Before the step: afterwards the last frame is that of its code, if it has any. */
void call_stack_arrive(struct call_stacks *stacks, struct call_stack *stack,
		       const struct step *step);
void call_stack_depart(struct call_stacks *stacks, struct call_stack *stack,
		       const struct step *step);

static inline bool call_stack_is_inside_chosen(const struct call_stack *stack)
{
	return stack->frames.count && stack->frames.items &&
	       vec_last(&stack->frames)->is_inside_chosen;
}

/* Whether a note about the thread belongs with the chosen function, if there is one. */
bool call_stacks_keep_note(const struct call_stacks *stacks, int32_t tid);

/* Fails, with what to do, if a function was chosen and none of that name ran. */
bool call_stacks_check_chosen(const struct call_stacks *stacks, const char *capture_name,
			      struct auxflow_error *error);
