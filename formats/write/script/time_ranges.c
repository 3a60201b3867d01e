#include "formats/write/script/time_ranges.h"

#include "decoder/run/builds.h"
#include "decoder/run/summary.h"

struct extent_in_time {
	uint64_t first, last;
};

static void widen(struct extent_in_time *extent, uint64_t time)
{
	if (time) {
		extent->first = MIN(extent->first, time);
		extent->last = MAX(extent->last, time);
	}
}

static bool measure(struct extent_in_time *extent, const struct script_style *style, unsigned jobs,
		    struct auxflow_error *error)
{
	const struct capture *recorded = &style->capture->recorded;

	if (style->request.options.no_itrace) {
		vec_foreach (sample, &recorded->samples)
			widen(extent, sample->time);
		if (!recorded->samples.count && recorded->sideband_has_time)
			vec_foreach (record, &recorded->sideband)
				widen(extent, record->moment);
		return true;
	}

	struct counts counts = { 0 };
	struct auxflow_summary *summary =
		count_flow(style->capture, &(struct auxflow_options){ .jobs = jobs }, USE_COUNTS,
			   &counts, error);

	counts_deinit(&counts);
	if (!summary)
		return false;
	widen(extent, summary->first_time);
	widen(extent, summary->last_time);
	summary_destroy(summary);
	return true;
}

static uint64_t time_at(struct extent_in_time extent, double percent)
{
	return extent.first +
	       (uint64_t)((double)(extent.last - extent.first) * MIN(percent, 100) / 100 + 0.5);
}

bool time_ranges_init(struct time_ranges *ranges, const struct script_style *style,
		      struct auxflow_options *options, struct auxflow_error *error)
{
	struct extent_in_time whole = { UINT64_MAX, 0 }, kept = whole;

	if (!(ranges->count = style->request.range_count))
		return true;
	if (!measure(&whole, style, options->jobs, error))
		return false;
	if (whole.first >= whole.last)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "%s has no times to take a share of; leave out --time, or record with "
			    "timestamps",
			    style->capture->recorded.name);
	for (size_t i = 0; i < ranges->count; i++) {
		uint64_t end = time_at(whole, style->request.ranges[i].end);

		ranges->items[i].start = time_at(whole, style->request.ranges[i].start);
		/* Neighbours share no line. */
		ranges->items[i].end = end - (end < whole.last);
		widen(&kept, ranges->items[i].start);
		widen(&kept, ranges->items[i].end);
	}
	options->time_start = MAX(options->time_start, kept.first);
	options->time_end = MIN(options->time_end ?: UINT64_MAX, kept.last);
	return true;
}
