/* Only the last lines of each thread: found by counting backwards from the end of the trace. */
#pragma once

#include "decoder/run/job.h"
#include "decoder/run/plan.h"

struct last_lines {
	struct ordered_filter filter; /* first, so that a pointer to it is one to the whole */
	const struct flow_setup *flow;
	const struct split *split;
	/* Lines in the planned units: for each thread, and for each thread on each track. */
	VEC(struct line_count) counts;
	struct index_map index;
	struct graph_writer writer;
	unsigned round;
	bool has_shown;
};

/* Plan the units that hold them. Running that plan with `filter` then leaves out all before. */
bool last_lines_plan(struct last_lines *last, struct planner *planner,
		     const struct unit_setup *setup, unsigned jobs, plan *planned);
void last_lines_deinit(struct last_lines *last);
