/* One pass over a capture's trace, from the options to the summary. */
#pragma once

#include "decoder/flow/sink.h"
#include "decoder/pipeline/plan.h"

/* A capture that is ready to decode. */
struct auxflow_capture {
	struct capture recorded;
	struct history history;
	struct layout layout;
};

/* The last step of opening: find out whether trace and sideband share a clock. */
bool settle_clock(struct auxflow_capture *capture, struct auxflow_error *error);

struct run {
	struct segment_setup setup;
	struct planner planner;
	plan planned;
};

/* Check the options against the capture, and set up all but the plan. Deinit either way. */
bool run_init(struct run *run, const struct auxflow_capture *capture,
	      const struct auxflow_options *options, enum detail detail,
	      struct auxflow_error *error);
void run_deinit(struct run *run);

struct census;

/* Count the flow, and fill in @census. */
struct auxflow_summary *run_census(const struct auxflow_capture *capture,
				   const struct auxflow_options *options, struct census *census,
				   struct auxflow_error *error);

/* With no @sink the flow is counted. `jobs` in @options must be set. */
struct auxflow_summary *run_flow(const struct auxflow_capture *capture,
				 const struct auxflow_options *options, struct sink *sink,
				 struct auxflow_error *error);
