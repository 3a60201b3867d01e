/* Keeps only what runs inside one function and its callees. */
#pragma once

#include "decoder/calls/stacks.h"
#include "decoder/run/job.h"

struct function_filter {
	struct ordered_filter filter; /* first, so that a pointer to it is one to the whole */
	struct call_stacks stacks;
	struct graph_writer writer;
	struct chosen_instructions chosen;
	step_list kept; /* of the last span */
	bool keeps_untaken;
};

/* The pass must give it all runs. Deinit either way. */
bool function_filter_init(struct function_filter *inside, struct auxflow_code *store,
			  const struct auxflow_options *options, bool keeps_untaken);
void function_filter_deinit(struct function_filter *inside);
