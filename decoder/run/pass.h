/* One pass over a capture's trace, from the options to the summary. */
#pragma once

#include "decoder/flow/sink.h"
#include "decoder/run/plan.h"
#include "decoder/run/summary.h"

/* See builds.h. */
struct build_check {
	pthread_mutex_t lock; /* recursive; until it is done, a pass holds it */
	atomic_bool is_done;
};

/* A capture that is ready to decode. */
struct auxflow_capture {
	struct capture recorded;
	struct history history;
	struct split split;
	struct turn_source *survey;
	struct build_check builds;
};

struct pass {
	struct unit_setup setup;
	struct planner planner;
	plan planned;
};

/* The two halves of pass_init() without its checks, for a pass that changes the setup in between.
 */
void pass_describe(struct pass *pass, const struct auxflow_capture *capture,
		   const struct auxflow_options *options, enum detail detail);
bool pass_start_planner(struct pass *pass, const struct auxflow_capture *capture,
			struct auxflow_error *error);

/* Check the options against the capture, and set up all but the plan. Deinit either way. */
bool pass_init(struct pass *pass, const struct auxflow_capture *capture,
	       const struct auxflow_options *options, enum detail detail,
	       struct auxflow_error *error);
void pass_deinit(struct pass *pass);

/* Writers call these two through builds.h. Count the flow, and fill in @counts for @use. */
struct auxflow_summary *pass_count(const struct auxflow_capture *capture,
				   const struct auxflow_options *options, enum worker_use use,
				   struct counts *counts, struct auxflow_error *error);

/* `jobs` in @options must be set, here and above. */
struct auxflow_summary *pass_decode(const struct auxflow_capture *capture,
				    const struct auxflow_options *options, struct sink *sink,
				    struct auxflow_error *error);
