/* Finds where the flow reaches a function or a source line, as a debugger's breakpoint would. */
#pragma once

#include "formats/write/stacks/source_frames.h"

struct breakpoint {
	const char *text;   /* FUNCTION or FILE:LINE */
	size_t file_length; /* 0 for a function */
	int line;
	int nearest_line; /* of those that ran in that file, or 0 */
	struct function_finder finder;
	struct path_cache paths;
	struct index_map nodes; /* how far into each the place is, plus 1; or 0 */
};

/* Deinit either way. */
bool breakpoint_init(struct breakpoint *point, struct auxflow_code *store, const char *text,
		     bool no_inline);
void breakpoint_deinit(struct breakpoint *point);

/* The address in @step, which is no path, or 0. Out of memory, these two tell the finder. */
uint64_t breakpoint_in_step(struct breakpoint *point, const struct view *view,
			    const struct step *step);
/* The last of the span's steps and paths that reaches it, or NULL. */
const struct step *breakpoint_in_span(struct breakpoint *point, const struct span_view *span);

/* Whether it is the frame that was asked for, and not one that is inlined there. */
bool breakpoint_is_at(const struct breakpoint *point, const struct source_frame *frame);

/* Says why it was never reached. */
bool breakpoint_fail(const struct breakpoint *point, const struct history *history,
		     struct auxflow_error *error);
