#include "decoder/backends/unit.h"

#include "decoder/backends/account.h"

enum {
	/* A window takes far fewer than 2^18 lookups, so no count of hits can wrap. */
	WINDOWS_BETWEEN_SETTLING = 1 << 14,
	/* Trace is older than the AUX record that names it, give or take this. */
	CLOCK_SKEW_NANOSECONDS = 100000,
	PROBE_BYTES = 64,
};

bool worker_init(struct worker *worker, const struct flow_setup *setup)
{
	struct workbench *bench = &worker->bench;

	bench->store = setup->history->store;
	return tally_init(&bench->tally, &bench->store->graph,
			  setup->capture->pmu == PMU_INTEL_PT ||
				  setup->capture->pmu == PMU_INTEL_BTS,
			  memo_use_for(setup)) &&
	       vec_reserve(&bench->discarded, MAX_GROUP_STEPS);
}

void worker_deinit(struct worker *worker)
{
	tally_deinit(&worker->bench.tally);
	vec_free(&worker->bench.discarded);
	vec_free(&worker->bench.unexpanded);
}

struct unit_decoder *unit_create(const struct unit_setup *setup, const struct backend *backend,
				 const struct stream *stream, uint32_t first_block,
				 uint32_t end_block)
{
	struct unit_decoder *unit = calloc(1, sizeof *unit + backend->state_size);
	const struct track *track = stream->track;

	if (!unit)
		return NULL;
	unit->setup = setup;
	unit->backend = backend;
	unit->starts_track = !first_block;
	unit->ready_blocks = UINT32_MAX;
	unit->fragment = block_fragment(track, first_block);
	unit->owning = !track->blocks.items[first_block].offset && unit->fragment->starts_sequence;
	unit->charge = unit->owning ? unit_engine_charge(unit) : CHARGE_OTHER_UNIT;
	window_init(&unit->window, stream, setup->frames, first_block, end_block);
	unit->lost_before = unit_loss_before(unit, unit->window.next);
	builder_init(&unit->builder, &setup->flow, stream->cpu);
	if (!setup->flow.merged_by_time)
		unit->builder.now.order = block_order(track, first_block);
	return unit;
}

void unit_destroy(struct unit_decoder *unit)
{
	if (!unit)
		return;
	if (unit->backend->deinit)
		unit->backend->deinit(unit);
	window_deinit(&unit->window);
	free(unit);
}

bool unit_failed(const struct unit_decoder *unit, struct auxflow_error *error)
{
	const struct workbench *bench = &unit->worker->bench;

	if (bench->out_of_memory)
		return !fail_memory(error);
	if (bench->tally.writer.full)
		return !graph_fail_full(bench->tally.writer.graph, error);
	return unit->window.error &&
	       !fail_reading_trace(error, unit->setup->flow.capture, unit->window.error);
}

/* ---- Threads and order ---- */

static void update_order(struct unit_decoder *unit)
{
	const struct flow_setup *setup = &unit->setup->flow;
	uint64_t offset;

	if (setup->merged_by_time || setup->detail == DETAIL_COUNTS)
		return;

	uint32_t block = window_locate(&unit->window, unit_position(unit), &offset);

	builder_set_order(&unit->builder, block_order(unit->window.stream->track, block) + offset);
}

void unit_set_thread_at(struct unit_decoder *unit, int32_t tid, uint64_t from, uint64_t until)
{
	/* Without time, only its place in a shared sink tells when a thread came from another CPU.
	 */
	if (tid != unit->builder.context.tid)
		update_order(unit);
	builder_set_thread(&unit->builder, tid, from, until);
}

void unit_set_thread(struct unit_decoder *unit, int32_t tid)
{
	const struct history *history = unit->setup->flow.history;
	const struct fragment *fragment = unit->fragment;
	uint64_t from = fragment->from, until = fragment->until;
	int32_t cpu = unit->builder.context.cpu;

	/* If its code changed meanwhile, it matters when the thread really was on this CPU. */
	if (view_of(history, history_identity(history, tid, until).pid, cpu, from, until)
		    .user.count > 1) {
		struct slice_range slices = history_slices(history, cpu, from);
		uint64_t first = UINT64_MAX, last = 0;

		for (; slices.first < slices.end && slices.first->begin < until; slices.first++) {
			if (slices.first->tid != tid && slices.first->tid != AUXFLOW_UNKNOWN)
				continue;
			first = MIN(first, slices.first->begin);
			last = slices.first->end;
		}
		if (last) {
			from = MAX(from, first);
			until = MIN(until, last);
		}
	}
	unit_set_thread_at(unit, tid, from, until);
}

/* ---- Fragments and runs ---- */

static void show_notes(struct unit_decoder *unit, const struct fragment *fragment)
{
	const struct stream *stream = unit->window.stream;
	const struct note *notes = unit->setup->notes;

	for (uint32_t i = fragment->first_note; notes && i < fragment->end_note; i++) {
		const struct track_note *note = &stream->track->notes.items[i];

		if (note->stream == stream)
			builder_note(&unit->builder, notes, note->index);
	}
}

static void limit_order(struct unit_decoder *unit)
{
	if (unit->setup->flow.common_clock &&
	    __builtin_add_overflow(unit->fragment->until, CLOCK_SKEW_NANOSECONDS,
				   &unit->builder.order_limit))
		unit->builder.order_limit = UINT64_MAX;
}

static void enter_fragment(struct unit_decoder *unit, const struct fragment *fragment)
{
	const struct stream *stream = unit->window.stream;

	/* A loss that breaks no run, or a note, must not overtake the flow before it. */
	if (!fragment->starts_sequence &&
	    (fragment->is_loss || fragment->first_note < fragment->end_note))
		unit->backend->catch_up(unit);
	unit->fragment = fragment;
	limit_order(unit);
	if (!unit->owning || !stream_has_flow(stream))
		return;
	show_notes(unit, fragment);
	builder_set_order(&unit->builder, fragment->order);
	if (!fragment->is_loss)
		return;

	struct gap gap = { .cause = fragment->cause,
			   .origin = fragment->origin,
			   .any_thread = fragment->any_thread,
			   .cpu = stream->cpu,
			   .tid = fragment->tid,
			   .moment = fragment->until,
			   .file_offset = fragment->file_offset };

	if (gap.any_thread)
		unit_date_first_gap(unit);
	else if (fragment->is_dated && unit->setup->flow.common_clock)
		builder_set_time(&unit->builder, fragment->until);
	builder_gap(&unit->builder, &gap);
}

bool unit_advance(struct unit_decoder *unit)
{
	struct window *window = &unit->window;
	struct worker *worker = unit->worker;

	if (window->at < window->limit)
		return true;
	for (const struct fragment *fragment;
	     (fragment = window_advance(window, !unit->owning && !unit->awaits_claim));)
		enter_fragment(unit, fragment);
	if (++worker->windows_since_settling % WINDOWS_BETWEEN_SETTLING == 0)
		tally_settle(&worker->bench.tally);
	return window->at < window->limit;
}

static void next_sequence(struct unit_decoder *unit)
{
	unit->backend->end_sequence(unit);
	walker_leave(&unit->builder.walker);
	unit_close_last_charge(unit);

	enum sequence_start start = window_next_sequence(&unit->window);

	unit->done = start == SEQUENCE_NONE;
	if (unit->done)
		return;
	unit->owning = true;
	unit->awaits_claim = false;
	unit_resume(unit);
	builder_end_span(&unit->builder);
	unit->backend->start_sequence(unit);
	unit->lost_before = unit_loss_before(unit, unit->window.next);
	if (start == SEQUENCE_AT_BARRIER && stream_has_flow(unit->window.stream))
		unit_gap(unit, unit->lost_before, GAP_IMPLIED);
}

static void start_batch(struct unit_decoder *unit, struct worker *worker, struct batch *batch)
{
	bool is_first = !unit->worker;

	unit->worker = worker;
	unit->at_sync = false;
	builder_start_batch(&unit->builder, &worker->bench, batch);
	if (is_first) {
		limit_order(unit);
		unit->backend->start_sequence(unit);
	}
}

void unit_decode(struct unit_decoder *unit, struct worker *worker, struct batch *batch)
{
	struct span_builder *builder = &unit->builder;

	if (!unit->waits)
		start_batch(unit, worker, batch);
	while (!unit->done && !worker->bench.out_of_memory && !builder_batch_is_full(builder) &&
	       !unit->at_sync) {
		unit->waits = unit->window.next.block >= unit->ready_blocks;
		if (unit->waits)
			return;
		if (unit->busy || unit_advance(unit))
			unit->backend->decode(unit);
		else
			next_sequence(unit);
		if (builder_span_is_long(builder))
			builder_end_span(builder);
	}
	builder->walker.target_is_open = false;
	builder_end_batch(builder, unit->done);
	if (!unit->done)
		update_order(unit);
}

const struct fragment *unit_probe(struct unit_decoder *unit, struct worker *worker,
				  struct batch *batch)
{
	struct window *window = &unit->window;
	const struct fragment *start = NULL;

	start_batch(unit, worker, batch);
	while (!unit->done && !worker->bench.out_of_memory) {
		if (unit->owning && !start)
			start = unit->fragment;
		if (start && (unit->builder.now.time || !unit->setup->flow.has_time))
			break;
		if (unit->busy || unit_advance(unit)) {
			window->limit = MIN(window->limit, window->at + PROBE_BYTES);
			unit->backend->decode(unit);
		} else {
			next_sequence(unit);
		}
		batch_clear(batch);
	}
	return start;
}
