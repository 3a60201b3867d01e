/* A gate that keeps only what runs inside one function and its callees. */
#pragma once

#include "decoder/calls/stacks.h"
#include "decoder/run/job.h"

struct inside_gate {
	struct gate gate; /* first, so that a pointer to it is one to the whole */
	struct call_stacks stacks;
	bool keeps_untaken;
};

/* The run must give it every step. False when out of memory; deinit the stacks either way. */
bool inside_gate_init(struct inside_gate *inside, struct auxflow_code *store, const char *function,
		      bool keeps_untaken);
