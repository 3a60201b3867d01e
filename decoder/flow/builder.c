#include "decoder/flow/builder.h"

struct worker *worker_for(const struct flow_setup *setup, enum worker_use use)
{
	if (setup->detail != DETAIL_COUNTS)
		use = setup->detail != DETAIL_NONE || setup->takes_paths ? USE_PATHS : USE_NO_FLOW;
	return worker_create(setup->history->store, setup->x86, use);
}

struct gap_keeper gap_keeper_for(const struct flow_setup *setup)
{
	return (struct gap_keeper){ .history = setup->history,
				    .common_clock = setup->common_clock,
				    .every_thread_traced = setup->capture->traces_kernel };
}

static void choose_mode(struct span_builder *builder)
{
	const struct flow_setup *setup = builder->setup;

	if (!builder->context_is_kept || builder->is_withdrawing || setup->detail == DETAIL_NONE ||
	    !filter_keeps_time(setup->options, builder->now.time, builder->now.time))
		builder->walker.mode = WALK_DISCARD;
	else
		builder->walker.mode = setup->detail == DETAIL_COUNTS ? WALK_COUNT : WALK_RECORD;
}

static struct line_guess guess_lines(const struct flow_setup *setup)
{
	enum {
		BRANCHES_IN_PATH = 4,
		RUN_SHIFT = 2, /* a run has about four instructions */
		NONE = 63
	};

	if (setup->detail == DETAIL_INSTRUCTIONS)
		return (struct line_guess){ 0, 0 };
	if (!setup->takes_paths || setup->emits_steps)
		return (struct line_guess){ 1, NONE };
	return setup->detail == DETAIL_RUNS ? (struct line_guess){ 1, RUN_SHIFT }
					    : (struct line_guess){ BRANCHES_IN_PATH, NONE };
}

void builder_init(struct span_builder *builder, const struct flow_setup *setup, int32_t cpu,
		  uint64_t order)
{
	builder->setup = setup;
	builder->lines = guess_lines(setup);
	builder->now.order = order;
	builder->latest = builder->order_limit = UINT64_MAX;
	builder->context = (struct context){
		.cpu = cpu, .pid = AUXFLOW_UNKNOWN, .tid = AUXFLOW_UNKNOWN, .comm = ""
	};
	builder->gaps = gap_keeper_for(setup);
	builder->walker.mode = WALK_DISCARD;
	builder->walker.recording.keeps_untaken = setup->detail >= DETAIL_RUNS;
}

void builder_start_batch(struct span_builder *builder, struct worker *worker, struct batch *batch)
{
	batch_reclaim(batch, builder->setup->batch_steps);
	builder->batch = batch;
	builder->walker.worker = worker;
	builder->walker.recording.steps = &batch->steps;
	builder->span_first_step = 0;
	builder->context_is_in_batch = false;
}

bool builder_batch_is_full(const struct span_builder *builder)
{
	const struct batch *batch = builder->batch;
	size_t steps = builder->setup->batch_steps;

	return (batch->steps.count >= steps || batch->spans.count >= steps / 2) &&
	       !builder->walker.target_is_open;
}

/* Flow or another gap follows at the present instant. */
static void close_gap(struct span_builder *builder)
{
	struct batch *batch = builder->batch;

	if (builder->is_past_unit_start) {
		worker_check(builder->walker.worker,
			     gap_keeper_close(&builder->gaps, builder->now, batch));
		builder->context_is_in_batch = false; /* the gap's own is now the last */
		return;
	}
	batch->leading_gap = builder->gaps.open;
	batch->has_leading_gap = true;
	builder->gaps.is_open = false;
}

static void note_progress(struct span_builder *builder)
{
	struct batch *batch = builder->batch;

	if (unlikely(builder->gaps.is_open))
		close_gap(builder);
	if (unlikely(!batch->has_flow))
		batch->first = builder->now;
	batch->has_flow = builder->is_past_unit_start = true;
	batch->last = builder->now;
}

static bool expand_paths(struct span_builder *builder)
{
	struct walker *walker = &builder->walker;
	step_list *steps = &builder->batch->steps, *paths = &walker->worker->unexpanded;
	size_t count = steps->count - builder->span_first_step;

	if (!vec_reserve(paths, count))
		return false;
	steps->count -= count;
	memcpy(paths->items, steps->items + steps->count, count * sizeof *paths->items);
	for (const struct step *path = paths->items; path < paths->items + count; path++) {
		if (!vec_reserve(steps, MAX_GROUP_STEPS))
			return false;
		if (path->group)
			steps->count += path_expand(walker->worker->graph, path,
						    walker->recording.keeps_untaken,
						    steps->items + steps->count);
		else
			steps->items[steps->count++] = *path;
	}
	return true;
}

void builder_end_span(struct span_builder *builder)
{
	struct batch *batch = builder->batch;
	struct worker *worker = builder->walker.worker;

	if (!builder->setup->takes_paths && batch->steps.count > builder->span_first_step)
		worker_check(worker, expand_paths(builder));

	uint64_t instructions =
		builder->walker.cursor.instructions - builder->span_first_instruction;

	if (!instructions && !builder->span_has_event)
		return;
	if (likely(!builder->is_withdrawing))
		note_progress(builder);
	if (builder->walker.mode != WALK_DISCARD) {
		if (unlikely(!builder->context_is_in_batch))
			builder->context_is_in_batch = vec_push(&batch->contexts, builder->context);
		if (worker_check(worker,
				 builder->context_is_in_batch && vec_reserve(&batch->spans, 1)))
			builder_put_span(builder, batch->steps.count, instructions, true);
	}
	builder->span_first_step = batch->steps.count;
	builder->span_first_instruction += instructions;
	builder->span_has_event = false;
}

void builder_end_batch(struct span_builder *builder, bool ends_unit)
{
	builder_end_span(builder);
	if (ends_unit && builder->gaps.is_open) {
		builder->batch->trailing_gap = builder->gaps.open;
		builder->batch->has_trailing_gap = true;
	}
	builder->walker.target_is_open = false;
	builder->batch = NULL;
}

void builder_set_time(struct span_builder *builder, uint64_t time)
{
	time = MIN(MAX(time, builder->earliest), builder->latest);
	if (builder->now.time - time < OVERSHOOT_NANOSECONDS)
		return;
	builder_end_span(builder);
	builder_date(builder, time);
	if (unlikely(filter_has_time(builder->setup->options)))
		choose_mode(builder);
}

uint64_t builder_next_edge(const struct span_builder *builder)
{
	const struct auxflow_options *options = builder->setup->options;

	if (builder->now.time < options->time_start)
		return options->time_start;
	return builder->now.time <= options->time_end && options->time_end ? options->time_end
									   : UINT64_MAX;
}

void builder_set_slice(struct span_builder *builder, const struct slice *slice)
{
	builder->earliest = slice ? slice->begin : 0;
	builder->latest = slice ? slice->end : UINT64_MAX;
	builder->thread_is_lost = slice && slice->tid == AUXFLOW_UNKNOWN;
}

void builder_set_order(struct span_builder *builder, uint64_t order)
{
	if (builder->setup->order == ORDER_BY_TIME || order <= builder->now.order)
		return;
	builder_end_span(builder);
	builder->now.order = order;
}

void builder_set_thread(struct span_builder *builder, int32_t tid, uint64_t from, uint64_t until)
{
	const struct history *history = builder->setup->history;
	struct context *context = &builder->context;
	struct identity identity = history_identity(history, tid, until);
	int32_t pid = tid == AUXFLOW_UNKNOWN ? history->sole_process : identity.pid;
	struct view view = view_of(history, pid, context->cpu, from, until);

	builder->moment = until;
	if (tid == context->tid && identity.comm == context->comm && view.key == context->view.key)
		return;
	builder_end_span(builder);
	*context = (struct context){ context->cpu, pid, tid, identity.comm, view };
	builder->context_is_in_batch = false;
	builder->context_is_kept = filter_keeps_context(builder->setup->options, context);
	walker_set_view(&builder->walker, &view);
	choose_mode(builder);
}

void builder_withdraw(struct span_builder *builder, bool withdraws)
{
	builder_end_span(builder);
	builder->is_withdrawing = withdraws;
	/* The branch before the gap has its target, or none. */
	builder->walker.target_is_open = false;
	builder->walker.open_branch = NO_NODE;
	choose_mode(builder);
}

void builder_event(struct span_builder *builder, uint64_t ip, enum auxflow_kind kind)
{
	walker_event(&builder->walker, ip, kind);
	builder->span_has_event = true;
}

void builder_mark(struct span_builder *builder, enum mark mark, uint64_t ip, uint64_t value)
{
	struct step step = { .ip = ip, .to = value, .kind = (uint8_t)mark };

	/* A step that waits for its target must stay the last. */
	if (!builder->setup->marks || builder->walker.mode != WALK_RECORD ||
	    builder->walker.target_is_open)
		return;
	worker_check(builder->walker.worker, vec_push(&builder->batch->steps, step));
	builder->span_has_event = true;
}

void builder_edge(struct span_builder *builder, const struct edge *edge)
{
	builder_end_span(builder);
	if (edge->type == EDGE_RESUME)
		note_progress(builder);
	if (!builder->context_is_in_batch)
		builder->context_is_in_batch =
			vec_push(&builder->batch->contexts, builder->context);
	worker_check(builder->walker.worker,
		     builder->context_is_in_batch &&
			     batch_add_edge(builder->batch, edge, builder->now));
}

bool builder_undo_edge(struct span_builder *builder, uint64_t address)
{
	struct batch *batch = builder->batch;

	if (!batch->spans.count || vec_last(&batch->spans)->type != SPAN_EDGE ||
	    vec_last(&batch->edges)->address != address)
		return false;
	batch->spans.count--;
	batch->edges.count--;
	return true;
}

void builder_note(struct span_builder *builder, const struct note *notes, uint32_t index)
{
	builder_end_span(builder);
	worker_check(builder->walker.worker, batch_add_note(builder->batch, builder->setup->history,
							    notes, index, builder->now));
	builder->context_is_in_batch = false;
}

void builder_report(struct span_builder *builder, const struct trace_report *report, bool ends_gap)
{
	builder_end_span(builder);
	if (ends_gap && !builder->is_withdrawing)
		note_progress(builder);
	if (builder->walker.mode == WALK_DISCARD)
		return;
	worker_check(builder->walker.worker,
		     batch_add_report(builder->batch, report, builder->now, &builder->context));
	builder->context_is_in_batch = false;
}

void builder_report_cycles(struct span_builder *builder, uint64_t cycles,
			   uint64_t first_instruction)
{
	uint64_t instructions = builder->walker.cursor.instructions - first_instruction;

	if (cycles && instructions)
		builder_report(builder,
			       &(struct trace_report){ .type = AUXFLOW_REPORT_CYCLES,
						       .value = cycles,
						       .data = instructions },
			       false);
}

struct gap *builder_gap(struct span_builder *builder, struct gap *gap)
{
	builder_end_span(builder);
	gap->start = builder->now;
	if (gap_keeper_absorb(&builder->gaps, gap))
		return &builder->gaps.open;
	if (builder->gaps.is_open)
		note_progress(builder);
	builder->gaps.open = *gap;
	builder->gaps.is_open = true;
	return &builder->gaps.open;
}
