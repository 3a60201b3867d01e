/*
 * A pass before all others, for what only the trace can say about the code:
 *
 * - Most JITs date their functions by CLOCK_MONOTONIC, which no recording of trace can use. But a
 *   function ran only after it was made, which bounds the clocks' difference.
 * - For a container that has ended, perf lists the build id of the host's file of that path. So
 *   where it lists one id for several files, the trace must not contradict that.
 */
#pragma once

#include "decoder/run/pass.h"

bool trial_is_wanted(const struct capture *capture);

/* Notes the results in the capture's code files. The history and the split must then be made anew.
 */
bool run_trial(struct auxflow_capture *capture, unsigned jobs, struct auxflow_error *error);
