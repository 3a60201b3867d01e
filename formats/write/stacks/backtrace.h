/* Each thread's call stack at one point of its flow. */
#pragma once

#include "formats/write/stacks/breakpoint.h"
#include "formats/write/stacks/stack_sink.h"

/* Why the stack is shown at that point. The later ones come first in a report. */
enum stop {
	STOP_TRACE_ENDS,
	STOP_GAP, /* the thread's last trace is lost */
	STOP_EXIT,
	STOP_TIME,
	STOP_REACHED,
	STOP_INTERRUPTED, /* it never came back: trace does not tell a fault from an interrupt */
	STOP_RAISED,      /* it sent itself a signal */
	STOP_HANDLED,     /* a signal came, and the thread ended in its handler */
	STOP_WILD_BRANCH, /* to where there is no code */
};

struct backtrace {
	struct context context;
	uint64_t time;
	VEC(struct call_frame) frames; /* real ones, outermost first */
	uint64_t address;              /* at which the last goes on; or 0 */
	bool is_past;                  /* it waits in the instruction before that */
	enum stop stop;
	uint64_t wild_target;
	/* The last time in user mode, and the first switch after that or 0. */
	uint64_t left_at, switched_at;
	bool was_preempted;
	uint64_t visit;
};

struct backtraces {
	struct stack_sink sink;
	struct export export;
	struct auxflow_options options;
	struct breakpoint point;         /* its finder also names the frames */
	VEC(struct backtrace *) threads; /* the most telling first */
	struct call_stack *latest;
	uint64_t visits; /* to the breakpoint, of those that were copied */
};

/* Deinit either way. */
struct auxflow_summary *find_backtraces(struct backtraces *all, const struct export *export,
					struct auxflow_error *error);
void backtraces_deinit(struct backtraces *all);
