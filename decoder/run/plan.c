#include "decoder/run/plan.h"

enum {
	/* Counting wants few edges between units. Ordered output wants little in flight. */
	COUNTED_UNIT_BYTES = 256 << 10,
	ORDERED_UNIT_BYTES = 32 << 10,
	MAX_UNIT_BLOCKS = FRAME_CACHE_SLOTS / 4,
	NOTES_IN_UNIT = 1024,
	/* Probes see true times, which may be this much before the slice that they belong to. */
	SLICE_MARGIN_NANOSECONDS = 100000,
};

void plan_free(plan *lanes)
{
	vec_foreach (lane, lanes)
		vec_free(&lane->units);
	vec_free(lanes);
}

static bool check_memory(struct planner *planner, bool allocated)
{
	if (!allocated && !planner->failed)
		planner->failed = !fail_memory(planner->error);
	return allocated;
}

/* ---- Units ---- */

static bool cut_units(const struct track *track, size_t unit_bytes, unit_list *units)
{
	struct unit_range unit = { 0 };

	for (size_t bytes = 0; unit.end < track->blocks.count;) {
		bytes += track->blocks.items[unit.end++].size;
		/* Keep the empty last fragment from being a unit of its own. */
		if (unit.end == track->blocks.count ||
		    (unit.end + 1 < track->blocks.count &&
		     (bytes >= unit_bytes || unit.end - unit.first == MAX_UNIT_BLOCKS))) {
			if (!vec_push(units, unit))
				return false;
			unit.first = unit.end;
			bytes = 0;
		}
	}
	return true;
}

void planner_init(struct planner *planner, const struct split *split,
		  const struct unit_setup *setup, struct auxflow_error *error)
{
	size_t unit_bytes =
		setup->flow.detail == DETAIL_COUNTS ? COUNTED_UNIT_BYTES : ORDERED_UNIT_BYTES;

	*planner = (struct planner){ .split = split, .setup = *setup, .error = error };
	planner->setup.flow.detail = DETAIL_NONE;
	planner->setup.engine = AUXFLOW_ENGINE_FAST;

	planner->setup.edges = EDGES_UNUSED;
	planner->setup.notes = NULL;
	planner->units = calloc(split->tracks.count + 1, sizeof *planner->units);
	planner->starts = calloc(split->streams.count + 1, sizeof *planner->starts);
	planner->worker = worker_for(&planner->setup.flow, USE_NO_FLOW);
	if (!check_memory(planner, planner->units && planner->starts && planner->worker))
		return;
	for (size_t i = 0; i < split->tracks.count; i++) {
		const struct track *track = &split->tracks.items[i];

		check_memory(planner, cut_units(track, unit_bytes * MAX(track->flow_streams, 1),
						&planner->units[i]));
	}
}

void planner_deinit(struct planner *planner)
{
	for (size_t i = 0; planner->units && i < planner->split->tracks.count; i++)
		vec_free(&planner->units[i]);
	for (size_t i = 0; planner->starts && i < planner->split->streams.count; i++)
		free(planner->starts[i]);
	worker_destroy(planner->worker);
	batch_deinit(&planner->batch);
	free(planner->units);
	free(planner->starts);
}

/* ---- Starts ---- */

struct unit_start planner_probe_blocks(struct planner *planner, const struct stream *stream,
				       struct unit_range blocks)
{
	struct unit_decoder *decoder = start_unit(&planner->setup, stream, blocks);
	struct unit_start start = { .is_probed = true };

	if (!check_memory(planner, decoder))
		return start;
	start.fragment = unit_probe(decoder, planner->worker, &planner->batch);
	start.time = start.fragment ? decoder->builder.now.time : 0;
	start.dated = decoder->fragment;
	planner->failed |= unit_failed(decoder, planner->error);
	unit_destroy(decoder);
	return start;
}

struct unit_start planner_probe(struct planner *planner, const struct stream *stream, size_t index)
{
	const unit_list *units = planner_units(planner, stream);
	struct unit_start **known = &planner->starts[stream - planner->split->streams.items];

	if (!*known)
		*known = calloc(units->count, sizeof **known);
	if (!check_memory(planner, *known) || planner->failed)
		return (struct unit_start){ 0 };
	if (!(*known)[index].is_probed)
		(*known)[index] = planner_probe_blocks(planner, stream, units->items[index]);
	return (*known)[index];
}

bool planner_finds_time(struct planner *planner)
{
	enum {
		UNITS_TO_TRY = 4
	};

	for (size_t unit = 0; unit < UNITS_TO_TRY; unit++)
		vec_foreach (stream, &planner->split->streams)
			if (stream_has_flow(stream) &&
			    unit < planner_units(planner, stream)->count &&
			    planner_probe(planner, stream, unit).time)
				return true;
	return false;
}

/* All that some units decode lies within these. */
struct unit_bounds {
	uint64_t first_time, last_time; /* 0 where not known */
	const struct fragment *first, *last;
};

static struct unit_bounds bounds_of(struct planner *planner, const struct stream *stream,
				    size_t first, size_t end)
{
	const unit_list *units = planner_units(planner, stream);
	struct unit_bounds bounds = { .first = block_fragment(stream->track,
							      units->items[first].first),
				      .last = vec_last(&stream->track->fragments) };
	bool wants_time = planner->setup.flow.has_time;

	/* A unit starts with a gap, or before its first timestamp, so look at the one before. */
	for (size_t i = first; wants_time && i-- && !bounds.first_time && !planner->failed;)
		bounds.first_time = planner_probe(planner, stream, i).time;
	for (size_t i = end; i < units->count && !planner->failed; i++) {
		struct unit_start next = planner_probe(planner, stream, i);

		if (next.fragment && (next.time || !wants_time)) {
			bounds.last_time = next.time;
			bounds.last =
				wants_time ? block_fragment(stream->track, units->items[i].end - 1)
					   : next.fragment;
			break;
		}
	}
	return bounds;
}

/* ---- Selection ---- */

static bool may_hold_thread(struct planner *planner, const struct stream *stream,
			    const struct unit_bounds *bounds, struct thread_choice threads)
{
	const struct flow_setup *flow = &planner->setup.flow;
	uint64_t from = bounds->first->from, until = bounds->last->until;
	uint64_t latest = flow->common_clock && bounds->last_time
				  ? bounds->last_time + OVERSHOOT_NANOSECONDS
				  : UINT64_MAX;

	if (bounds->first->one_thread)
		return threads.wants(threads.context, stream, bounds->first->tid, latest);
	if (!flow->history->has_switches || stream->cpu == AUXFLOW_UNKNOWN)
		return true;
	/* A gap whose thread is unknown is shown for every thread. */
	for (const struct fragment *at = bounds->first; at <= bounds->last; at++)
		if (at->is_loss)
			return true;
	if (flow->common_clock) {
		from = MAX(from, bounds->first_time);
		until = bounds->last_time ? bounds->last_time + SLICE_MARGIN_NANOSECONDS : until;
	}

	struct slice_range slices = history_slices(flow->history, stream->cpu, from ? from - 1 : 0);

	const struct slice *all = history_slices(flow->history, stream->cpu, 0).first,
			   *slice = slices.first;

	/* The records prove nothing before the first slice and after the last. */

	if (slices.first == slices.end || until < all->begin)
		return true;
	/* The kernel changes the thread some way from its records, so take in one more on each
	 * side. */
	for (slice -= slice > all; slice < slices.end; slice++) {
		if (slice->tid == AUXFLOW_UNKNOWN ||
		    threads.wants(threads.context, stream, slice->tid, latest))
			return true;
		if (slice->begin > until)
			return false;
	}
	return threads.wants(threads.context, stream, bounds->last->tid, latest);
}

/* Halve the range until each part is all in or all out. Only their edges are probed. */
void planner_select(struct planner *planner, const struct stream *stream, size_t first, size_t end,
		    struct thread_choice threads, unit_list *selected)
{
	const struct auxflow_options *options = planner->setup.flow.options;
	bool is_mixed = false;

	if (first == end || planner->failed)
		return;
	if (stream_has_flow(stream) && (threads.wants || filter_has_time(options))) {
		struct unit_bounds bounds = bounds_of(planner, stream, first, end);

		if (!filter_keeps_time(options, bounds.first_time, bounds.last_time) ||
		    (threads.wants && !may_hold_thread(planner, stream, &bounds, threads)))
			return;
		is_mixed = (threads.wants && !bounds.first->one_thread &&
			    planner->setup.flow.history->has_switches) ||
			   bounds.first_time < options->time_start ||
			   (options->time_end && bounds.last_time - 1 >= options->time_end);
	}
	if (is_mixed && end - first > 1) {
		planner_select(planner, stream, first, (first + end) / 2, threads, selected);
		planner_select(planner, stream, (first + end) / 2, end, threads, selected);
	} else if (check_memory(planner, vec_reserve(selected, end - first))) {
		memcpy(selected->items + selected->count,
		       planner_units(planner, stream)->items + first,
		       (end - first) * sizeof *selected->items);
		selected->count += end - first;
	}
}

bool planner_wants_stream(const struct planner *planner, const struct stream *stream)
{
	const struct auxflow_options *options = planner->setup.flow.options;

	/* To find the bytes without flow, all of a sink would have to be read. */
	if (!stream_has_flow(stream))
		return !filter_is_set(options) && !options->last;
	return filter_keeps_cpu(options, stream->cpu);
}

static bool filter_wants(void *context, const struct stream *stream, int32_t tid, uint64_t until)
{
	const struct flow_setup *flow = context;

	(void)stream, (void)until;
	return filter_may_keep_thread(flow->options, flow->history, tid);
}

void planner_plan(struct planner *planner, plan *lanes)
{
	struct thread_choice threads = { filter_has_threads(planner->setup.flow.options)
						 ? filter_wants
						 : NULL,
					 &planner->setup.flow };

	vec_foreach (stream, &planner->split->streams)
		if (!planner->failed && planner_wants_stream(planner, stream) &&
		    check_memory(planner, vec_push(lanes, (struct plan_lane){ .stream = stream })))
			planner_select(planner, stream, 0, planner_units(planner, stream)->count,
				       threads, &vec_last(lanes)->units);
}

void planner_add_notes(struct planner *planner, plan *lanes)
{
	const struct auxflow_options *options = planner->setup.flow.options;
	const struct split *split = planner->split;
	size_t first = options->time_start
			       ? vec_count_at_most(&split->notes, moment, options->time_start - 1)
			       : 0;
	size_t end = vec_count_at_most(&split->notes, moment,
				       options->time_end ? options->time_end : UINT64_MAX);

	if (!check_memory(planner, vec_push(lanes, (struct plan_lane){ 0 })))
		return;
	for (; first < end && !planner->failed; first += NOTES_IN_UNIT)
		check_memory(
			planner,
			vec_push(&vec_last(lanes)->units,
				 (struct unit_range){ (uint32_t)first,
						      (uint32_t)MIN(first + NOTES_IN_UNIT, end) }));
}
