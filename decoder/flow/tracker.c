#include "decoder/flow/tracker.h"

struct gap_keeper gap_keeper_for(const struct flow_setup *setup)
{
	return (struct gap_keeper){ .history = setup->history,
				    .common_clock = setup->common_clock,
				    .every_thread_traced = setup->capture->traces_kernel };
}

static void check_memory(struct tracker *tracker, bool allocated)
{
	tracker->walker.bench->out_of_memory |= !allocated;
}

static void choose_mode(struct tracker *tracker)
{
	const struct flow_setup *setup = tracker->setup;

	if (!tracker->context_is_kept || setup->detail == DETAIL_NONE ||
	    !filter_keeps_time(setup->options, tracker->now.time, tracker->now.time))
		tracker->walker.mode = WALK_DISCARD;
	else
		tracker->walker.mode = setup->detail == DETAIL_COUNTS ? WALK_COUNT : WALK_RECORD;
}

void tracker_init(struct tracker *tracker, const struct flow_setup *setup, int32_t cpu)
{
	tracker->setup = setup;
	tracker->latest = tracker->order_limit = UINT64_MAX;
	tracker->context = (struct context){
		.cpu = cpu, .pid = AUXFLOW_UNKNOWN, .tid = AUXFLOW_UNKNOWN, .comm = ""
	};
	tracker->gaps = gap_keeper_for(setup);
	tracker->walker.mode = WALK_DISCARD;
	tracker->walker.recording.keeps_untaken = setup->detail >= DETAIL_RUNS;
}

void tracker_start_batch(struct tracker *tracker, struct workbench *bench, struct batch *batch)
{
	tracker->batch = batch;
	tracker->walker.bench = bench;
	tracker->walker.recording.steps = &batch->steps;
	tracker->span_first_step = 0;
	tracker->context_is_in_batch = false;
}

bool tracker_batch_is_full(const struct tracker *tracker)
{
	const struct batch *batch = tracker->batch;
	size_t steps = tracker->setup->batch_steps;

	return (batch->steps.count >= steps || batch->spans.count >= steps / 2) &&
	       !tracker->walker.target_is_open;
}

/* Flow or another gap follows at the present instant. */
static void close_gap(struct tracker *tracker)
{
	struct batch *batch = tracker->batch;

	if (tracker->is_past_unit_start) {
		check_memory(tracker, gap_keeper_close(&tracker->gaps, tracker->now, batch));
		return;
	}
	batch->leading_gap = tracker->gaps.open;
	batch->has_leading_gap = true;
	tracker->gaps.is_open = false;
}

static void note_progress(struct tracker *tracker)
{
	struct batch *batch = tracker->batch;

	if (unlikely(tracker->gaps.is_open))
		close_gap(tracker);
	if (unlikely(!batch->has_flow))
		batch->first = tracker->now;
	batch->has_flow = tracker->is_past_unit_start = true;
	batch->last = tracker->now;
}

static bool expand_paths(struct tracker *tracker)
{
	struct walker *walker = &tracker->walker;
	step_list *steps = &tracker->batch->steps, *paths = &walker->bench->unexpanded;
	size_t count = steps->count - tracker->span_first_step;

	if (!vec_reserve(paths, count))
		return false;
	steps->count -= count;
	memcpy(paths->items, steps->items + steps->count, count * sizeof *paths->items);
	for (const struct step *path = paths->items; path < paths->items + count; path++) {

		if (!vec_reserve(steps, MAX_GROUP_STEPS))
			return false;
		if (path->group)
			steps->count += path_expand(walker->bench->tally.hand.graph, path,
						    walker->recording.keeps_untaken,
						    steps->items + steps->count);
		else
			steps->items[steps->count++] = *path;
	}
	return true;
}

/* Weights only share out the work, so a guess will do. */
static uint32_t guess_lines(const struct flow_setup *setup, uint32_t steps, uint32_t instructions)
{
	enum {
		BRANCHES_IN_PATH = 4,
		INSTRUCTIONS_IN_RUN = 4
	};

	if (setup->detail == DETAIL_INSTRUCTIONS)
		return instructions;
	if (!setup->takes_paths || setup->emits_steps)
		return steps;
	return setup->detail == DETAIL_RUNS ? steps + instructions / INSTRUCTIONS_IN_RUN
					    : steps * BRANCHES_IN_PATH;
}

void tracker_end_span(struct tracker *tracker)
{
	struct batch *batch = tracker->batch;

	if (!tracker->setup->takes_paths && batch->steps.count > tracker->span_first_step)
		check_memory(tracker, expand_paths(tracker));
	uint64_t instructions =
		tracker->walker.cursor.instructions - tracker->span_first_instruction;
	uint32_t first = (uint32_t)tracker->span_first_step;
	uint32_t steps = (uint32_t)batch->steps.count - first;

	if (!instructions && !tracker->span_has_event)
		return;
	note_progress(tracker);
	tracker->span_first_step = batch->steps.count;
	tracker->span_first_instruction += instructions;
	tracker->span_has_event = false;
	if (tracker->walker.mode == WALK_DISCARD)
		return;
	if (unlikely(!tracker->context_is_in_batch))
		tracker->context_is_in_batch = vec_push(&batch->contexts, tracker->context);

	uint32_t lines = guess_lines(tracker->setup, steps, (uint32_t)instructions);

	if (unlikely(!tracker->context_is_in_batch || !vec_reserve(&batch->spans, 1))) {
		check_memory(tracker, false);
		return;
	}

	/* Member by member: a copy would stall on the stores that have just made its source. */
	uint32_t weight = batch_weight(batch) + lines;
	struct span *span = &batch->spans.items[batch->spans.count++];

	span->at.time = tracker->now.time;
	span->at.order = tracker->now.order;
	span->instructions = instructions;
	span->weight = weight;
	span->context = (uint32_t)batch->contexts.count - 1;
	span->first = first;
	span->steps = steps & MAX_SPAN_STEPS;
	span->type = SPAN_FLOW;
}

void tracker_end_batch(struct tracker *tracker, bool ends_unit)
{
	tracker_end_span(tracker);
	if (ends_unit && tracker->gaps.is_open) {
		tracker->batch->trailing_gap = tracker->gaps.open;
		tracker->batch->has_trailing_gap = true;
	}
}

void tracker_set_time(struct tracker *tracker, uint64_t time)
{
	time = MIN(MAX(time, tracker->earliest), tracker->latest);
	if (tracker->now.time - time < OVERSHOOT_NANOSECONDS)
		return;
	tracker_end_span(tracker);
	tracker->now.time = time;
	if (tracker->setup->merged_by_time)
		tracker->now.order = MAX(tracker->now.order, MIN(time, tracker->order_limit));
	if (unlikely(filter_has_time(tracker->setup->options)))
		choose_mode(tracker);
}

uint64_t tracker_next_edge(const struct tracker *tracker)
{
	const struct auxflow_options *options = tracker->setup->options;

	if (tracker->now.time < options->time_start)
		return options->time_start;
	return tracker->now.time <= options->time_end && options->time_end ? options->time_end
									   : UINT64_MAX;
}

void tracker_set_order(struct tracker *tracker, uint64_t order)
{
	if (tracker->setup->merged_by_time || order <= tracker->now.order)
		return;
	tracker_end_span(tracker);
	tracker->now.order = order;
}

void tracker_set_thread(struct tracker *tracker, int32_t tid, uint64_t from, uint64_t until)
{
	const struct history *history = tracker->setup->history;
	struct context *context = &tracker->context;
	struct identity identity = history_identity(history, tid, until);
	int32_t pid = tid == AUXFLOW_UNKNOWN ? history->sole_process : identity.pid;
	struct view view = view_of(history, pid, context->cpu, from, until);

	tracker->moment = until;
	if (tid == context->tid && identity.comm == context->comm && view.key == context->view.key)
		return;
	tracker_end_span(tracker);
	*context = (struct context){ context->cpu, pid, tid, identity.comm, view };
	tracker->context_is_in_batch = false;
	tracker->context_is_kept = filter_keeps_context(tracker->setup->options, context);
	walker_set_view(&tracker->walker, &view);
	choose_mode(tracker);
}

void tracker_event(struct tracker *tracker, uint64_t ip, enum auxflow_kind kind)
{
	walker_event(&tracker->walker, ip, kind);
	tracker->span_has_event = true;
}

void tracker_mark(struct tracker *tracker, enum mark mark, uint64_t ip, uint64_t value)
{
	struct step step = { .ip = ip, .to = value, .kind = (uint8_t)mark };

	/* A step that waits for its target must stay the last. */
	if (!tracker->setup->takes_marks || tracker->walker.mode != WALK_RECORD ||
	    tracker->walker.target_is_open)
		return;
	check_memory(tracker, vec_push(&tracker->batch->steps, step));
	tracker->span_has_event = true;
}

void tracker_note(struct tracker *tracker, const struct note *notes, uint32_t index)
{
	tracker_end_span(tracker);
	check_memory(tracker, batch_add_note(tracker->batch, tracker->setup->history, notes, index,
					     tracker->now));
	tracker->context_is_in_batch = false;
}

void tracker_report(struct tracker *tracker, const struct trace_report *report, bool ends_gap)
{
	tracker_end_span(tracker);
	if (ends_gap)
		note_progress(tracker);
	if (tracker->walker.mode == WALK_DISCARD)
		return;
	check_memory(tracker,
		     batch_add_report(tracker->batch, report, tracker->now, &tracker->context));
	tracker->context_is_in_batch = false;
}

void tracker_report_cycles(struct tracker *tracker, uint64_t cycles, uint64_t first_instruction)
{
	uint64_t instructions = tracker->walker.cursor.instructions - first_instruction;

	if (cycles && instructions)
		tracker_report(tracker,
			       &(struct trace_report){ .type = AUXFLOW_REPORT_CYCLES,
						       .value = cycles,
						       .data = instructions },
			       false);
}

void tracker_gap(struct tracker *tracker, struct gap *gap)
{
	tracker_end_span(tracker);
	gap->start = tracker->now;
	if (gap_keeper_absorb(&tracker->gaps, gap))
		return;
	if (tracker->gaps.is_open)
		note_progress(tracker);
	tracker->gaps.open = *gap;
	tracker->gaps.is_open = true;
	tracker->context_is_in_batch = false; /* the gap's own will come between */
}
