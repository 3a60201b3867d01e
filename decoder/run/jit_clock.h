/*
 * Most JITs date their functions by CLOCK_MONOTONIC, which no recording of trace can use. So the
 * trace is asked: a function ran only after it was made, which bounds the clocks' difference.
 */
#pragma once

#include "decoder/run/pass.h"

bool jit_clocks_are_wanted(const struct capture *capture);

/* Decodes the trace once. The history and the split must then be made anew. */
bool measure_jit_clocks(struct auxflow_capture *capture, unsigned jobs,
			struct auxflow_error *error);
