/* The first point at which a function's flow in one capture parts from that in another. */
#pragma once

#include "formats/write/stacks/choices.h"

enum {
	BEFORE,
	AFTER,
	SIDES
};

struct divergence {
	struct choices digested[SIDES], listed[SIDES];
	uint64_t left_out[SIDES]; /* calls that are not known in whole */
	bool is_complete;         /* all that both runs did in the function is known */
	bool is_found;
	/* What each does there. NULL if its call has ended, or if it has no such call. */
	const struct choice *choice[SIDES];
	const struct chosen_call *call[SIDES];
};

/* @divergence starts as all zero, and then has both sides `digested`. */
bool find_divergence(struct divergence *divergence, struct auxflow_error *error);
void divergence_deinit(struct divergence *divergence);
