/* The user's choice of threads, CPUs and time. What is unknown about a gap cannot exclude it. */
#pragma once

#include "decoder/flow/batch.h"

static inline bool filter_has_threads(const struct auxflow_options *options)
{
	return options->tids.count || options->pids.count || options->comm_count;
}

static inline bool filter_has_time(const struct auxflow_options *options)
{
	return options->time_start || options->time_end;
}

/* Whether the filter keeps any time from @start to @end. Either is 0 if unknown. */
static inline bool filter_keeps_time(const struct auxflow_options *options, uint64_t start,
				     uint64_t end)
{
	return (!end || end >= options->time_start) &&
	       (!options->time_end || start <= options->time_end);
}

/* Whether any flow is left out by its thread, CPU or time. */
static inline bool filter_is_set(const struct auxflow_options *options)
{
	return filter_has_threads(options) || filter_has_time(options) || options->cpus.count;
}

bool filter_keeps_cpu(const struct auxflow_options *options, int32_t cpu);
bool filter_keeps_context(const struct auxflow_options *options, const struct context *context);
/* The time before which it leaves out all flow of @context. */
uint64_t filter_hides_until(const struct auxflow_options *options, const struct context *context);
bool filter_keeps_gap(const struct auxflow_options *options, const struct gap *gap,
		      const struct context *context);
/* Whether it keeps the thread under any name that it ever had. */
bool filter_may_keep_thread(const struct auxflow_options *options, const struct history *history,
			    int32_t tid);

/* Options that keep all that the stacks of the kept flow depend on: its threads, up to its end. */
struct widened_filter {
	struct auxflow_options options;
	bool is_wider;
	VEC(int32_t) tids;
};

/* Free `tids` either way. */
bool filter_widen(struct widened_filter *wide, const struct auxflow_options *options,
		  const struct history *history);
