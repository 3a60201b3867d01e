/* The summaries of several captures as one. */
#pragma once

#include "decoder/base/string_pool.h"
#include "decoder/run/summary.h"

/* All zero is an empty one. */
struct summary_sum {
	struct whole_summary whole;
	size_t count;
	VEC(const char *) traces;
	struct pair_index function_index, file_index, unchecked_index;
};

/* The sum's names go into @names. */
bool summary_sum_add(struct summary_sum *sum, const struct auxflow_summary *more,
		     struct string_pool *names);
/* Put the lists in order. No more can be added. */
bool summary_sum_end(struct summary_sum *sum, struct string_pool *names);
void summary_sum_deinit(struct summary_sum *sum);
