/* Runs the flow through the call stacks, for a writer that listens to them. */
#pragma once

#include "decoder/calls/stacks.h"
#include "formats/base/text_out.h"

/* A writer starts with one, so that a pointer to the listener is one to the writer. */
struct stack_sink {
	struct call_listener listener; /* all zero to only keep the stacks */
	/* Sees each gap, note and report that is shown, after the stacks have; or NULL. */
	bool (*take_event)(struct stack_sink *sink, const struct span_view *span);
	/*
	 * Or NULL. It gets each span in place of the stacks, and passes it on in pieces of its own
	 * choice. Then it gets NULL, while the frames are still open.
	 */
	bool (*take)(struct stack_sink *sink, const struct span_view *span,
		     struct auxflow_error *error);
	/* Or NULL. With `take`, it gets most flow, several spans at a time. */
	bool (*take_flow)(struct stack_sink *sink, struct flow_range flow);
	const struct export *export;
	bool folds_stubs;
	struct call_stacks stacks;
	struct sink sink;
};

/* Follow all the flow, and close every frame. Deinit `stacks` either way. */
struct auxflow_summary *follow_calls(struct stack_sink *sink, struct auxflow_error *error);

/* The stack's `user`, which is @size zeros at first. */
static inline void *thread_state(struct call_stack *stack, size_t size)
{
	return likely(stack->user) ? stack->user : (stack->user = calloc(1, size));
}

/* Fails, with what to do, if the capture has no time for @what. */
bool require_time(const struct export *export, const char *what, struct auxflow_error *error);
