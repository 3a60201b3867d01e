/* `--show calls`: a line for each function that is entered or left, indented by its depth. */
#pragma once

#include "decoder/calls/stacks.h"
#include "formats/write/text/call_lines.h"

enum call_event {
	CALL_EVENT_CONTEXT, /* a struct context, for the lines that follow */
	CALL_EVENT_LINES,
};

/* The ordered stage. */
struct call_tree {
	struct call_listener listener; /* first, so that a pointer to it is one to the whole */
	struct call_stacks stacks;
	bool for_people, shows_call_sites, shows_ids;
	uint64_t last_id;
	size_t most_depth;
	uint64_t min_duration;
	byte_buffer *events;
	struct context told; /* the last in `events` */
	uint64_t last_time;  /* no line is dated earlier */
	/* An entry waits, so that a call that makes none of its own takes one line. */
	const struct call_stack *waiting;
	struct call_line waiting_line;
	struct context waiting_context;
};

/* These give false when out of memory. Deinit either way. */
bool call_tree_init(struct call_tree *tree, const struct line_format *format,
		    struct auxflow_code *store, const struct auxflow_options *options,
		    const struct auxflow_output *output);
void call_tree_deinit(struct call_tree *tree);

/* Takes every span in order, and then NULL. Those that are no flow are passed on. */
bool call_tree_follow(struct call_tree *tree, const struct span_view *span, byte_buffer *events);

bool call_tree_follow_flow(struct call_tree *tree, struct flow_range flow, byte_buffer *events);
