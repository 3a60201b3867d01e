/* A pass that only looks at the gaps, for what they tell about the code. */
#pragma once

#include "decoder/run/pass.h"

/* False when out of memory. */
typedef bool gap_watcher(void *context, const struct span_view *gap);

/* Each contradiction has a gap of its own. It fails only for lack of memory: the pass that the
 * user asks for will meet any other fault itself, and say what it is. */
bool watch_gaps(const struct auxflow_capture *capture, unsigned jobs, gap_watcher *watcher,
		void *context, struct auxflow_error *error);
