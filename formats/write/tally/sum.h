/* The summaries of several captures as one. */
#pragma once

#include "auxflow.h"
#include "decoder/base/string_pool.h"

typedef VEC(struct auxflow_file) file_list;

/* All zero is an empty one. */
struct summary_sum {
	struct auxflow_summary summary;
	size_t count;
	VEC(const char *) traces;
	VEC(struct auxflow_thread) threads;
	VEC(struct auxflow_function) functions;
	file_list files, unchecked_files;
	struct index_map function_index, file_index, unchecked_index;
};

/* The sum's names go into @names. */
bool summary_sum_add(struct summary_sum *sum, const struct auxflow_summary *more,
		     struct string_pool *names);
/* Put the lists of `summary` in order. No more can be added. */
bool summary_sum_end(struct summary_sum *sum, struct string_pool *names);
void summary_sum_deinit(struct summary_sum *sum);
