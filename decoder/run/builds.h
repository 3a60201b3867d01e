/*
 * Passes that show no flow of another build. A program without a recorded build id is tried against
 * the trace before any output, and refused whole if other_build.h refutes it. A count is its own
 * trial.
 */
#pragma once

#include "decoder/run/pass.h"

/* Try all the trace, unless that is done. */
bool check_builds(const struct auxflow_capture *capture, unsigned jobs,
		  struct auxflow_error *error);

/* As pass_count() and pass_decode(). */
struct auxflow_summary *count_flow(const struct auxflow_capture *capture,
				   const struct auxflow_options *options, enum worker_use use,
				   struct counts *counts, struct auxflow_error *error);
struct auxflow_summary *decode_flow(const struct auxflow_capture *capture,
				    const struct auxflow_options *options, struct sink *sink,
				    struct auxflow_error *error);
