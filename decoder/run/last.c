#include "decoder/run/last.h"

#include "decoder/run/scheduler.h"

struct line_count {
	uint64_t lines;
	uint64_t since;        /* a time before those that were needed, or 0 */
	unsigned enough_since; /* the round that brought the last line needed, or 0 */
};

/* With no @track, the thread's total. */
static uint64_t key_of(const struct last_lines *last, const struct track *track, int32_t tid)
{
	return (track ? (uint64_t)(track - last->split->tracks.items) + 1 : 0) << 32 |
	       (uint32_t)tid;
}

static struct line_count *find_count(const struct last_lines *last, const struct track *track,
				     int32_t tid)
{
	return vec_find(&last->counts, &last->index, key_of(last, track, tid));
}

static bool shows_runs(const struct last_lines *last)
{
	return last->flow.detail >= DETAIL_RUNS;
}

static uint64_t lines_of_path(struct last_lines *last, const struct step *path)
{
	struct step key = { .node = path->node, .group = path->group }, steps[MAX_GROUP_STEPS];
	struct known_path *known = path_slot(&last->paths, &key);

	if (!path_is_known(known, &key))
		*known = (struct known_path){ .key = key,
					      .count = (uint16_t)path_expand(last->writer.graph,
									     &key, shows_runs(last),
									     steps) };
	return known->count;
}

static uint64_t lines_in(struct last_lines *last, const struct span_view *span)
{
	uint64_t lines = 0;

	if (last->flow.detail == DETAIL_INSTRUCTIONS)
		return span->instructions;
	for (const struct step *step = span->steps.first; step < span->steps.end; step++)
		lines += step->group ? lines_of_path(last, step) : 1;
	return lines;
}

/* ---- Counting ---- */

static bool add_lines(struct last_lines *last, const struct track *track, int32_t tid,
		      uint64_t lines, uint64_t time)
{
	struct line_count *count = vec_find_or_add(
		&last->counts, &last->index, key_of(last, track, tid), (struct line_count){ 0 });

	if (!count)
		return false;
	if (!count->enough_since)
		count->since = count->lines ? MIN(count->since, time) : time;
	count->lines += lines;
	if (!count->enough_since && count->lines >= last->flow.options->last)
		count->enough_since = last->round;
	return true;
}

static bool count_span(struct ordered_filter *filter, struct queued_batch *queued,
		       struct span_view *span)
{
	struct last_lines *last = (struct last_lines *)filter;
	int32_t tid = span->context->tid;

	span->is_hidden = true;
	if (span->type != SPAN_FLOW)
		return true;

	uint64_t lines = lines_in(last, span);

	return add_lines(last, NULL, tid, lines, span->time) &&
	       add_lines(last, queued->stream->track, tid, lines, span->time);
}

/*
 * A thread's last lines are among its last on each track, and none is earlier than enough others.
 * The streams of a sink start their units at different bytes, so there it takes one more round to
 * fill in what lies between.
 */
static bool needs_more(void *context, const struct stream *stream, int32_t tid, uint64_t until)
{
	const struct last_lines *last = context;
	const struct flow_setup *flow = &last->flow;
	const struct line_count *count = find_count(last, stream->track, tid);
	const struct line_count *all = find_count(last, NULL, tid);

	if (all && all->enough_since && until < all->since)
		return false;

	if (count && count->enough_since)
		return stream->track->has_frames && count->enough_since + 1 >= last->round;
	return filter_may_keep_thread(flow->options, flow->history, tid) &&
	       history_may_be_traced(flow->history, tid);
}

/* Plan the next units back from @end, which becomes the first of them. */
static void plan_round(struct last_lines *last, struct planner *planner,
		       const struct stream *stream, size_t *end, unit_list *units)
{
	struct thread_choice threads = { needs_more, last };
	size_t count = planner_units(planner, stream)->count;
	size_t reach = MIN((size_t)1 << MIN(last->round - 1, 40), count);
	size_t first = MIN(count - reach, *end ? *end - 1 : 0);

	while (first && !planner->failed && !planner_probe(planner, stream, first).fragment)
		first--;
	planner_select(planner, stream, first, *end, threads, units);
	*end = first;
}

static bool prepend(unit_list *all, const unit_list *units)
{
	if (!units->count || !vec_reserve(all, units->count))
		return !units->count;
	memmove(all->items + units->count, all->items, all->count * sizeof *all->items);
	memcpy(all->items, units->items, units->count * sizeof *units->items);
	all->count += units->count;
	return true;
}

/* @ends holds, for each lane, its first unit that has been dealt with. */
static bool count_round(struct last_lines *last, struct planner *planner,
			const struct unit_setup *setup, unsigned jobs, plan *planned, size_t *ends)
{
	struct pipeline pipeline = { .setup = setup, .filter = &last->filter };
	plan round = { 0 };
	bool counted = true, is_empty = true;

	for (size_t i = 0; counted && i < planned->count; i++) {
		struct plan_lane *lane = &planned->items[i];

		counted = vec_push(&round, (struct plan_lane){ .stream = lane->stream });
		if (!counted)
			break;
		plan_round(last, planner, lane->stream, &ends[i], &vec_last(&round)->units);
		is_empty &= !vec_last(&round)->units.count;
		counted = prepend(&lane->units, &vec_last(&round)->units);
	}
	counted = (counted || fail_memory(planner->error)) && !planner->failed &&
		  (is_empty || schedule_plan(&pipeline, &round, jobs, planner->error));
	totals_deinit(&pipeline.totals);
	plan_free(&round);
	return counted;
}

/* ---- Leaving out ---- */

static void drop_instructions(struct graph_writer *writer, struct span_view *span, uint64_t count)
{
	span->instructions -= count;
	for (; count; span->steps.first++) {
		struct step *step =
			(struct step *)span->steps.first; /* no one else has this span */
		const struct node *node = &writer->graph->nodes[step->node];

		if (count < node->instructions) {
			step->node = graph_part_of(writer, step->node, (unsigned)count,
						   node->instructions, node->kind);
			step->ip += node->size - writer->graph->nodes[step->node].size;
			return;
		}
		count -= node->instructions;
	}
}

static bool was_counted(const struct last_lines *last, const struct queued_batch *queued)
{
	const unit_list *units = &last->counted[queued->stream - last->split->streams.items];
	size_t before = vec_count_at_most(units, first, queued->first_block);

	return before && units->items[before - 1].first == queued->first_block;
}

static bool expand_paths(struct last_lines *last, struct span_view *span)
{
	step_list *steps = &last->expanded;

	steps->count = 0;
	for (const struct step *step = span->steps.first; step < span->steps.end; step++) {
		if (!vec_reserve(steps, MAX_GROUP_STEPS) || !steps->items)
			return false;
		if (step->group)
			steps->count += path_expand(last->writer.graph, step, shows_runs(last),
						    steps->items + steps->count);
		else
			steps->items[steps->count++] = *step;
	}
	span->steps = steps_of(steps);
	return true;
}

static bool trim_flow(struct last_lines *last, struct span_view *span, struct line_count *left,
		      uint64_t excess)
{
	uint64_t lines = lines_in(last, span), dropped = MIN(lines, excess);

	if (dropped)
		left->lines -= dropped;
	if ((span->is_hidden = dropped == lines && excess))
		return true;
	last->has_shown = true;
	if (!dropped)
		return true;
	if (last->flow.takes_paths && !expand_paths(last, span))
		return false;
	last->filter.cut.first = span->steps.first;
	if (last->flow.detail == DETAIL_INSTRUCTIONS)
		drop_instructions(&last->writer, span, dropped);
	else
		for (; dropped; dropped--)
			span->instructions -=
				last->writer.graph->nodes[span->steps.first++->node].instructions;
	last->filter.cut.end = span->steps.first;
	return !last->writer.full;
}

static bool trim_span(struct ordered_filter *filter, struct queued_batch *queued,
		      struct span_view *span)
{
	struct last_lines *last = (struct last_lines *)filter;

	filter->cut = (struct step_range){ 0 };
	span->is_hidden |= span->type == SPAN_FLOW && last->counted && !was_counted(last, queued);
	if (span->is_hidden)
		return true;

	int32_t tid = span->context->tid;
	struct line_count *left = find_count(last, NULL, tid);
	uint64_t excess = left ? left->lines - MIN(left->lines, last->flow.options->last) : 0;

	if (span->type == SPAN_FLOW)
		return trim_flow(last, span, left, excess);
	if (span->type == SPAN_GAP)
		span->is_hidden = excess || !(left || tid != AUXFLOW_UNKNOWN || last->has_shown ||
					      !last->counts.count);
	else
		span->is_hidden = !left || excess;
	return true;
}

bool last_lines_plan(struct last_lines *last, struct planner *planner,
		     const struct unit_setup *setup, unsigned jobs, plan *planned)
{
	struct auxflow_options silent = *setup->flow.options;
	struct unit_setup counting = *setup;

	size_t *ends = calloc(planner->split->streams.count + 1, sizeof *ends);
	bool made = ends;

	*last = (struct last_lines){ .filter.apply = count_span,
				     .flow = setup->flow,
				     .split = planner->split,
				     .writer.graph = &setup->flow.history->store->graph };
	made = made && path_cache_init(&last->paths, 1);
	silent.progress = NULL;
	counting.flow.options = &silent;
	counting.notes = NULL;
	vec_foreach (stream, &planner->split->streams) {
		if (!made || !planner_wants_stream(planner, stream))
			continue;
		ends[planned->count] = planner_units(planner, stream)->count;
		made = vec_push(planned, (struct plan_lane){ .stream = stream });
	}
	made = made || fail_memory(planner->error);
	for (size_t lane = 0; made && lane < planned->count;) {
		if (!ends[lane]) {
			lane++;
			continue;
		}
		last->round++;
		made = count_round(last, planner, &counting, jobs, planned, ends);
	}
	free(ends);
	last->filter.apply = trim_span;
	return made;
}

bool last_lines_take_plan(struct last_lines *last, plan *planned)
{
	if (!(last->counted = calloc(last->split->streams.count + 1, sizeof *last->counted)))
		return false;
	vec_foreach (lane, planned)
		last->counted[lane->stream - last->split->streams.items] = lane->units;
	planned->count = 0;
	return true;
}

void last_lines_deinit(struct last_lines *last)
{
	for (size_t i = 0; last->counted && i < last->split->streams.count; i++)
		vec_free(&last->counted[i]);
	free(last->counted);
	vec_free(&last->expanded);
	path_cache_deinit(&last->paths);
	vec_free(&last->counts);
	index_map_free(&last->index);
}
