/* Keeps only what runs inside one function and its callees. */
#pragma once

#include "decoder/calls/stacks.h"
#include "decoder/run/job.h"

struct function_filter {
	struct ordered_filter filter; /* first, so that a pointer to it is one to the whole */
	struct call_stacks stacks;
	bool keeps_untaken;
};

/* The pass must give it every step. Its `stacks` need a deinit. */
bool function_filter_init(struct function_filter *inside, struct auxflow_code *store,
			  const char *function, bool keeps_untaken);
