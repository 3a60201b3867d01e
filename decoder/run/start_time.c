#include "decoder/run/start_time.h"

#include "decoder/run/builds.h"

#include <inttypes.h>

enum {
	FIRST_WINDOW_NANOSECONDS = 10000,
	WINDOW_GROWTH = 32,
};

/* The earliest timestamp at the start of any stream, or 0. */
static bool probe(const struct auxflow_capture *capture, const struct auxflow_options *options,
		  uint64_t *earliest, struct auxflow_error *error)
{
	struct pass pass;
	bool probed = pass_init(&pass, capture, options, DETAIL_COUNTS, error);

	*earliest = 0;
	vec_foreach (stream, &capture->split.streams) {
		if (!probed || !stream_has_flow(stream) ||
		    !planner_units(&pass.planner, stream)->count)
			continue;
		/* 0 is no time. */
		*earliest =
			MIN(*earliest - 1, planner_probe(&pass.planner, stream, 0).time - 1) + 1;
		probed = !pass.planner.failed;
	}
	pass_deinit(&pass);
	return probed;
}

/* A trace can idle after its first timestamp, so count ever wider windows until one has a start. */
bool find_start_time(const struct auxflow_capture *capture, unsigned jobs, uint64_t *start,
		     struct auxflow_error *error)
{
	struct auxflow_options window = { .jobs = jobs };
	uint64_t earliest, width = FIRST_WINDOW_NANOSECONDS;

	if (!probe(capture, &window, &earliest, error))
		return false;
	for (*start = 0; capture->split.has_time;) {
		struct counts counts = { 0 };

		if (!earliest || __builtin_add_overflow(earliest, width, &window.time_end) ||
		    __builtin_mul_overflow(width, WINDOW_GROWTH, &width))
			window.time_end = 0;

		struct auxflow_summary *summary =
			count_flow(capture, &window, USE_COUNTS, &counts, error);

		counts_deinit(&counts);
		if (!summary)
			return false;
		*start = summary->first_time;
		summary_destroy(summary);
		if (!window.time_end || (*start && *start <= window.time_end))
			break;
	}
	return *start || fail(error, AUXFLOW_ERROR_OPTION,
			      "%s: the trace has no timestamps to choose a time by; leave out the "
			      "time, or record with them",
			      capture->recorded.name);
}

static uint64_t after(uint64_t start, uint64_t duration)
{
	return start + MIN(duration, UINT64_MAX - start);
}

bool resolve_times(const struct auxflow_capture *capture, struct auxflow_options *options,
		   struct auxflow_error *error)
{
	const uint64_t second = 1000000000;
	uint64_t start;

	if (!options->start_is_relative && !options->end_is_relative)
		return true;
	if (!find_start_time(capture, options->jobs, &start, error))
		return false;
	if (options->start_is_relative)
		options->time_start = after(start, options->time_start);
	if (options->end_is_relative)
		options->time_end = after(start, options->time_end);
	options->start_is_relative = options->end_is_relative = false;
	return !options->time_end || options->time_start <= options->time_end ||
	       fail(error, AUXFLOW_ERROR_OPTION,
		    "%s: the time range ends before it starts, as a time with + counts from the "
		    "start of the trace, %" PRIu64 ".%09" PRIu64,
		    capture->recorded.name, start / second, start % second);
}
