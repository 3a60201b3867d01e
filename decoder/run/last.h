/* Only the last lines of each thread: found by counting backwards from the end of the trace. */
#pragma once

#include "decoder/flow/path_cache.h"
#include "decoder/run/job.h"
#include "decoder/run/plan.h"

struct last_lines {
	struct ordered_filter filter; /* first, so that a pointer to it is one to the whole */
	struct flow_setup flow;       /* with the user's options */
	const struct split *split;
	/* Lines in the planned units: for each thread, and for each thread on each track. */
	VEC(struct line_count) counts;
	struct index_map index;
	struct graph_writer writer;
	unit_list *counted;      /* for each stream, if more than those units is decoded; or NULL */
	struct path_cache paths; /* only for their counts of lines */
	step_list expanded;      /* of the last span */
	unsigned round;
	bool has_shown;
};

/* Plan the units that hold them. Running that plan with `filter` then leaves out all before. */
bool last_lines_plan(struct last_lines *last, struct planner *planner,
		     const struct unit_setup *setup, unsigned jobs, plan *planned);
/* Take over those units from @planned, so that a plan with earlier ones can be run. */
bool last_lines_take_plan(struct last_lines *last, plan *planned);
void last_lines_deinit(struct last_lines *last);
