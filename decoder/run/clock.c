#include "decoder/run/clock.h"

#include "decoder/split/notes.h"

enum {
	PROBED_STREAMS = 4,
	PROBES_IN_STREAM = 4,
	BLOCKS_IN_PROBE = 16,
	FITTED_SHIFT = 24,
	/* Nanoseconds. */
	CLOCK_SKEW = 100000,
	LONGEST_START = 1000000, /* from the record that starts tracing to the first timestamp */
	SHORTEST_BASELINE = 20 * LONGEST_START,
};

/* A timestamp, and the times between which the records put it. */
struct anchor {
	uint64_t ticks, earliest, latest;
	bool is_tight; /* it is the first after tracing started at `earliest` */
};

struct anchors {
	struct anchor items[PROBED_STREAMS * PROBES_IN_STREAM];
	size_t count;
};

/* ---- Probing ---- */

/* When tracing of the CPU next started, from @moment on; or 0. */
static uint64_t next_start(const struct history *history, int32_t cpu, uint64_t moment)
{
	struct slice_range slices = history_any_slices(history, cpu, moment);

	for (const struct slice *slice = slices.first; slice < slices.end; slice++)
		if ((history->has_switches || slice->begin >= moment) &&
		    (history->capture->traces_kernel || history_has_code(history, slice->tid)))
			return MAX(slice->begin, moment);
	return 0;
}

static void probe_fragment(struct planner *planner, const struct stream *stream, uint32_t index,
			   struct anchors *anchors)
{
	const struct track *track = stream->track;
	const struct fragment *fragment = &track->fragments.items[index];
	uint32_t first =
		index ? (uint32_t)vec_count_at_most(&track->blocks, fragment, index - 1) : 0;
	struct unit_start start = planner_probe_blocks(
		planner, stream,
		(struct unit_range){ first,
				     (uint32_t)MIN(first + BLOCKS_IN_PROBE, track->blocks.count) });

	if (!start.time)
		return;

	/* Any ring may have drained a shared sink before. */
	uint64_t from =
		MAX(fragment->from,
		    track->has_frames && index && !fragment[-1].is_loss ? fragment[-1].until : 0);
	uint64_t started = next_start(planner->setup.flow.history, stream->cpu, from);

	anchors->items[anchors->count++] = (struct anchor){
		start.time, started <= start.dated->until ? MAX(started, from) : from,
		start.dated->until,
		started && started <= fragment->until && start.dated == fragment &&
			!fragment->is_snapshot && !(index && fragment[-1].is_loss)
	};
}

static void probe_streams(struct planner *planner, struct anchors *anchors)
{
	unsigned streams = 0;

	vec_foreach (stream, &planner->split->streams) {
		const struct fragment *fragments = stream->track->fragments.items;
		uint32_t count = (uint32_t)stream->track->fragments.count, next = 0;
		size_t before = anchors->count;

		for (uint32_t i = 0;
		     stream_has_flow(stream) && i < PROBES_IN_STREAM && !planner->failed; i++) {
			/* The last fragment is empty. */
			next = MAX(next, (uint32_t)((uint64_t)(MAX(count, 2) - 2) * i /
						    (PROBES_IN_STREAM - 1)));
			while (next < count &&
			       !(fragments[next].size && fragments[next].starts_sequence))
				next++;
			if (next < count)
				probe_fragment(planner, stream, next++, anchors);
		}
		if (anchors->count > before && ++streams == PROBED_STREAMS)
			return;
	}
}

/* ---- Fitting ---- */

static bool fits(const struct time_conversion *conversion, const struct anchors *anchors,
		 uint64_t margin)
{
	for (size_t i = 0; i < anchors->count; i++) {
		const struct anchor *anchor = &anchors->items[i];
		uint64_t time = ticks_to_time(conversion, anchor->ticks);

		if (time < anchor->earliest - MIN(anchor->earliest, margin) ||
		    time - MIN(time, margin) > anchor->latest)
			return false;
	}
	return true;
}

/* Move it so that no timestamp comes before its earliest time, and one comes just then. */
static void fit_offset(struct time_conversion *conversion, const struct anchors *anchors)
{
	int64_t most = INT64_MIN;

	for (size_t i = 0; i < anchors->count; i++)
		most = MAX(most, (int64_t)(anchors->items[i].earliest -
					   ticks_to_time(conversion, anchors->items[i].ticks)));
	conversion->zero += (uint64_t)most;
}

/* With the rate of @stated if the anchors bear that out; else with their own. */
static struct time_conversion fit(struct time_conversion stated, const struct anchors *anchors)
{
	const struct anchor *first = NULL, *last = NULL;

	for (const struct anchor *anchor = anchors->items; anchor < anchors->items + anchors->count;
	     anchor++) {
		if (anchor->is_tight && (!first || anchor->ticks < first->ticks))
			first = anchor;
		if (anchor->is_tight && (!last || anchor->ticks > last->ticks))
			last = anchor;
	}
	if (!first)
		return (struct time_conversion){ 0 };

	uint64_t ticks = last->ticks - first->ticks,
		 baseline = last->earliest - MIN(last->earliest, first->earliest);
	struct time_conversion fitted = { .valid = stated.valid,
					  .shift = stated.shift,
					  .multiplier = stated.multiplier };
	uint64_t by_stated = ticks_to_time(&fitted, ticks);
	uint64_t error = MAX(by_stated, baseline) - MIN(by_stated, baseline);

	if (!(stated.valid && ticks && error <= MIN(LONGEST_START, baseline / 20)))
		fitted = (struct time_conversion){
			.valid = ticks && baseline >= SHORTEST_BASELINE,
			.shift = FITTED_SHIFT,
			.multiplier = (uint64_t)(((unsigned __int128)baseline << FITTED_SHIFT) /
						 MAX(ticks, 1))
		};
	fit_offset(&fitted, anchors);
	fitted.valid &= fitted.multiplier && fits(&fitted, anchors, LONGEST_START);
	return fitted;
}

static void settle(struct split *split, const struct capture *capture,
		   const struct anchors *anchors)
{
	struct time_conversion stated = capture->time_conversion;

	/* Records on another clock cannot speak against the metadata. */
	if (!anchors->count || (split->timestamps.valid && !capture->sideband_on_trace_clock))
		return;
	split->common_clock = stated.valid && capture->sideband_on_trace_clock &&
			      fits(&stated, anchors, CLOCK_SKEW);

	/* A fitted clock gives seconds, but is too rough to tell the thread by. */
	split->timestamps = split->common_clock ? stated : fit(stated, anchors);
}

bool settle_clock(struct auxflow_capture *capture, struct auxflow_error *error)
{
	struct split *split = &capture->split;

	if (split->has_time && split->driver->has_sources && capture->recorded.sideband_has_time) {
		const struct auxflow_options options = { .jobs = 1 };
		struct anchors anchors = { .count = 0 };
		struct pass pass;

		pass_describe(&pass, capture, &options, DETAIL_NONE);
		pass.setup.flow.timestamps.valid = pass.setup.flow.common_clock = false;
		pass.setup.survey = NULL;

		bool probed = pass_start_planner(&pass, capture, error);

		if (probed)
			probe_streams(&pass.planner, &anchors);
		probed = probed && !pass.planner.failed;
		pass_deinit(&pass);
		if (!probed)
			return false;
		settle(split, &capture->recorded, &anchors);
	}
	return split->common_clock || attach_notes(split) || fail_memory(error);
}
