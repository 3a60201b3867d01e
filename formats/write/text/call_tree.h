/* `--show calls`: a line for each function that is entered or left, indented by its depth. */
#pragma once

#include "decoder/calls/stacks.h"
#include "formats/write/lines/cells.h"

struct call_tree {
	struct call_listener listener; /* first, so that a pointer to it is one to the whole */
	struct call_stacks stacks;
	const struct line_format *format;
	struct auxflow_code *store;
	byte_buffer *out;
	uint64_t last_time; /* once the trace is over */
	/* An entry waits, so that a call that makes none of its own takes one line. */
	const struct call_stack *waiting;
	struct row waiting_row;
	struct context waiting_context;
};

/* These give false when out of memory. Deinit `stacks` either way. */
bool call_tree_init(struct call_tree *tree, const struct line_format *format,
		    struct auxflow_code *store, const char *function);
/* Takes every piece, in order. It writes the lines that come before a gap or note, but not that. */
bool call_tree_render(struct call_tree *tree, const struct span_view *span, byte_buffer *out);
bool call_tree_finish(struct call_tree *tree, byte_buffer *out);
