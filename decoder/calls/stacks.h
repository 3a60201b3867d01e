/*
 * Each thread's call stack, rebuilt from its flow in order.
 *
 *   threads.c   gives each span to its thread, as the moves that moves.c works out once
 *   plain.c     follows the calls that only return, which are nearly all, without frames
 *   steps.c     takes all other moves
 *   rules.c     says what each branch does to the frames, with unwinding.c and kernel_frames.c
 *   parked.c    keeps the stacks of coroutines that are not running
 *   frames.c    tells a listener of the frames that are to be shown, with the inlined ones
 */
#pragma once

#include "decoder/calls/functions.h"
#include "decoder/flow/path_cache.h"
#include "decoder/flow/sink.h"

enum frame_origin {
	ORIGIN_CALL,
	ORIGIN_TAIL_CALL, /* it took the place of the frame that jumped to it */
	ORIGIN_INLINED,   /* one stay in the code of an inlined call */
	ORIGIN_KERNEL,    /* a system call, interrupt or exception */
	ORIGIN_SIGNAL,
	ORIGIN_NEW_STACK,
	ORIGIN_FOUND, /* its entry was out of sight */
};

enum frame_fate {
	FATE_RETURNED,
	FATE_TAIL_CALL, /* the next frame to be entered takes its place */
	FATE_UNWOUND,   /* by longjmp or an exception */
	FATE_SUSPENDED, /* with its stack; it may be entered again as resumed */
	FATE_LOST,      /* its end is out of sight */
};

/* What a thread has been through so far. */
struct meters {
	uint64_t time, instructions;
	uint64_t off_cpu; /* the part of the time that it was switched out */
	uint64_t gaps;
};

struct call_frame {
	const struct function *function;
	struct site at; /* where it is now; of an inlined frame, `inlined` is its own call */
	uint64_t return_address; /* 0 if not known */
	uint64_t address;        /* at which it was entered */
	uint64_t call_site;      /* the address of the branch, or 0 */
	uint64_t serial;         /* numbers the frames; an inlined one has its host's */
	struct meters entry;
	uint32_t user; /* the listener's; it passes on in a tail call, and over a suspension */
	uint32_t kernel_depth; /* of the innermost entry to the kernel, from 1; or 0 */
	uint32_t awaits;       /* the parked node that has its possible callers, or 0 */
	uint8_t origin;        /* enum frame_origin */
	uint8_t first_origin;  /* of the first frame in its place, before tail calls */
	uint8_t inner_calls;   /* within the function, as a retpoline makes */
	bool is_shown;
	bool is_late; /* it was entered in flow that a filter hides */
	bool is_resumed;
	bool is_caller; /* the flow came back to it from all since the stack was last empty */
	bool is_mixed;  /* it cannot be told from a like frame of another stack */
	bool is_under_chosen;
	bool follows_chosen; /* by a tail call */
	bool has_switched;   /* it has loaded the stack pointer */
	bool ends_signal;    /* the handler has returned to it */
	bool is_system_call;
};

struct reading {
	uint64_t time, instructions;
};

/* A frame that was entered and left with nothing unusual in between. */
struct plain_call {
	const struct function *function;
	uint64_t address, serial; /* see struct call_frame */
	union {
		uint64_t call_site;
		const struct inlined_call *inlined;
	};
	struct reading entry, exit;
	uint64_t shown_at; /* later than `entry`, if it was called through a stub that is folded */
	uint16_t size;     /* how many it makes with those inside it, which follow it */
	uint16_t depth;    /* one more than that of the call that it is in */
	uint8_t origin;    /* a call, a tail call or inlined */
	uint8_t call_size; /* of the instruction, for a call */
	bool is_replaced;  /* by a tail call, which follows those inside it */
};

enum {
	MAX_PLAIN_CALLS = 512 /* at a time */
};

/* Finds frames by return address and by function. It is brought up to date when it is asked. */
struct frame_index {
	VEC(struct indexed_frame) entries;
	struct index_map maps[2];
};

enum flow_state {
	FLOW_GOES_ON,
	FLOW_IN_DOUBT, /* trace may be missing, which shows if it does not go on as expected */
	FLOW_LEFT,
	FLOW_LACKED_CODE,
	FLOW_LOST
};

struct call_stack {
	/* For listeners. */
	struct context context; /* of its latest flow that is shown */
	struct meters now;
	size_t depth; /* how many frames the listener has open, besides the one it is told of */
	void *user;
	struct meters hidden_since, hidden; /* when hiding began, and the sum of earlier times */
	bool is_hidden; /* by a filter. Then the listener only sees open frames leave */

	bool shows_all; /* there is a listener, and neither a filter nor a choice hides a frame */
	bool calls_on_other_stack; /* it has been seen to */
	int32_t pid;
	struct view view;
	uint64_t switched_out_at;       /* or 0 while it runs */
	uint64_t longest_pause;         /* since then */
	VEC(struct call_frame) frames;  /* real ones */
	VEC(struct call_frame) inlined; /* those in the frames that have been told */
	size_t told;                    /* the frames below this have been shown, or passed over */
	uint64_t expected;              /* where the flow should go on; 0 if that is not known */
	enum flow_state state;

	enum auxflow_kind left_by; /* the last branch, in FLOW_LEFT */
	uint64_t inner_returns[2]; /* of the last inner calls, the latest first */
	VEC(struct saved_context) saved;
	struct frame_index index;
	struct pending_calls *pending; /* or NULL; see plain.h */
};

/* Whether all of the frame's call was seen and shown, so that the meters measure it. */
static inline bool frame_is_whole(const struct call_stack *stack, const struct call_frame *frame,
				  enum frame_fate fate)
{
	return frame->origin != ORIGIN_FOUND && fate < FATE_SUSPENDED && !frame->is_mixed &&
	       frame->entry.gaps == stack->now.gaps;
}

/* The meters, without what a filter hides. */
static inline struct meters shown_meters(const struct call_stack *stack)
{
	const struct meters *now = stack->is_hidden ? &stack->hidden_since : &stack->now;

	return (struct meters){ now->time - stack->hidden.time,
				now->instructions - stack->hidden.instructions,
				now->off_cpu - stack->hidden.off_cpu, now->gaps };
}

/* Frames nest, and each that is entered is left. A listener may change only `user`. */
struct call_listener {
	bool (*enter)(struct call_listener *listener, struct call_stack *stack,
		      struct call_frame *frame);
	bool (*leave)(struct call_listener *listener, struct call_stack *stack,
		      struct call_frame *frame, enum frame_fate fate);
	/*
	 * Or NULL. If all frames are shown, it gets most of them in place of those two, in the
	 * order of their entries. `now` is when the first was shown, and may be changed.
	 */
	bool (*take_calls)(struct call_listener *listener, struct call_stack *stack,
			   const struct plain_call *first, const struct plain_call *end);
	bool needs_order;        /* between threads. Else take_calls() may come late */
	bool takes_chosen_calls; /* take_calls() also serves inside a chosen function */
};

/* The stacks that are not running, as a tree from their innermost frames outwards. */
struct parked_stacks {
	VEC(struct parked_node) nodes;
	struct index_map index;
	uint64_t losses; /* what was parked before trace was lost may have run since */
};

struct call_stacks {
	struct call_listener *listener; /* or NULL */
	const struct graph *graph;
	struct function_finder finder;
	struct path_cache paths;
	VEC(struct move) learnt;
	VEC(struct call_stack *) stacks;
	VEC(struct call_stack *) switchers; /* those that call on another stack */
	struct index_map index;
	struct call_stack *latest;
	uint64_t latest_key;
	VEC(struct pending_calls *) spare_pending;
	size_t pending_count; /* with those */
	struct parked_stacks parked;
	VEC(struct call_frame) resumed; /* on their way out of `parked`, innermost first */
	uint64_t serial;
	bool out_of_memory;
};

bool call_stacks_init(struct call_stacks *stacks, struct auxflow_code *store,
		      struct call_options options, struct call_listener *listener);
void call_stacks_deinit(struct call_stacks *stacks);

/* Take the next span of a flow with DETAIL_RUNS, paths or not. */
bool call_stacks_take(struct call_stacks *stacks, const struct span_view *span);

/* These two are faster, but leave the thread's frames out of date until call_stack_settle(). */
bool call_stacks_skim(struct call_stacks *stacks, const struct span_view *span);
bool call_stacks_skim_flow(struct call_stacks *stacks, struct flow_range flow);
void call_stack_settle(struct call_stacks *stacks, struct call_stack *stack);

/* The trace is over: close every frame. */
bool call_stacks_finish(struct call_stacks *stacks);

/* The stack of the thread, which is new if none of its flow has come yet. */
struct call_stack *call_stack_of(struct call_stacks *stacks, const struct context *context);

/* Which instructions of a span ran inside the chosen function. An event counts as one. */
struct chosen_instructions {
	VEC(uint32_t) edges; /* the first inside, the first outside after that, and so on */
	uint32_t count;
};

/* Take a @span of flow. */
bool call_stacks_choose(struct call_stacks *stacks, const struct span_view *span,
			struct chosen_instructions *chosen);

/* Whether a note about the thread belongs with the chosen function, if there is one. */
bool call_stacks_keep_note(const struct call_stacks *stacks, int32_t tid);

/* FILE:LINE, or else a function and offset. NULL if it is not known where the call was made. */
const char *frame_call_site(struct call_stacks *stacks, const struct call_stack *stack,
			    const struct call_frame *frame);
