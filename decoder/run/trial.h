/*
 * A pass before all others, for what only the trace can say about the code:
 *
 * - Most JITs date their functions by CLOCK_MONOTONIC, which no recording of trace can use. But a
 *   function ran only after it was made, which bounds the clocks' difference.
 * - For a container that has ended, perf lists the build id of the host's file of that path. So
 *   where it lists one id for several files, the trace must not contradict that.
 * - A program without a recorded build id may be another build; see other_build.h.
 */
#pragma once

#include "decoder/run/pass.h"

/*
 * Makes the pass if there is need, and notes its results in the capture's code files. If it
 * @has_news, the history and the split must be made anew, and the next @round is due.
 */
bool run_trial(struct auxflow_capture *capture, unsigned round, unsigned jobs, bool *has_news,
	       struct auxflow_error *error);
