#include "decoder/stream/segment.h"

#include "decoder/stream/account.h"

enum {
	/* A window takes far fewer than 2^18 lookups, so no count of hits can wrap. */
	WINDOWS_BETWEEN_SETTLING = 1 << 14,
	/* Trace is older than the AUX record that names it, give or take this. */
	CLOCK_SKEW_NANOSECONDS = 100000,
	PROBE_STRIDE = 64,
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

struct segment *segment_create(const struct segment_setup *setup, const struct backend *backend,
			       const struct stream *stream, uint32_t first_block,
			       uint32_t end_block)
{
	struct segment *segment = calloc(1, sizeof *segment + backend->state_size);
	const struct track *track = stream->track;

	if (!segment)
		return NULL;
	segment->setup = setup;
	segment->backend = backend;
	segment->starts_track = !first_block;
	segment->ready_blocks = UINT32_MAX;
	segment->fragment = block_fragment(track, first_block);
	segment->owning = !track->blocks.items[first_block].offset && segment->fragment->starts_run;
	segment->charge = segment->owning ? segment_engine_charge(segment) : CHARGE_OTHER_UNIT;
	window_init(&segment->window, stream, setup->frames, first_block, end_block);
	segment->run_follows = segment_loss_before(segment, segment->window.next);
	tracker_init(&segment->tracker, &setup->flow, stream->cpu);
	if (!setup->flow.merged_by_time)
		segment->tracker.now.order = block_order(track, first_block);
	return segment;
}

void segment_destroy(struct segment *segment)
{
	if (!segment)
		return;
	if (segment->backend->deinit)
		segment->backend->deinit(segment);
	window_deinit(&segment->window);
	free(segment);
}

bool segment_failed(const struct segment *segment, struct auxflow_error *error)
{
	const struct workbench *bench = &segment->worker->bench;

	if (bench->out_of_memory)
		return !fail_memory(error);
	if (bench->tally.hand.full)
		return !graph_fail_full(bench->tally.hand.graph, error);
	return segment->window.error &&
	       !fail_reading_trace(error, segment->setup->flow.capture, segment->window.error);
}

/* ---- Threads and order ---- */

static void update_order(struct segment *segment)
{
	const struct flow_setup *setup = &segment->setup->flow;
	uint64_t offset;

	if (setup->merged_by_time || setup->detail == DETAIL_COUNTS)
		return;

	uint32_t block = window_locate(&segment->window, segment_position(segment), &offset);

	tracker_set_order(&segment->tracker,
			  block_order(segment->window.stream->track, block) + offset);
}

void segment_set_thread_at(struct segment *segment, int32_t tid, uint64_t from, uint64_t until)
{
	/* Without time, only its place in a shared sink tells when a thread came from another CPU.
	 */
	if (tid != segment->tracker.context.tid)
		update_order(segment);
	tracker_set_thread(&segment->tracker, tid, from, until);
}

void segment_set_thread(struct segment *segment, int32_t tid)
{
	const struct history *history = segment->setup->flow.history;
	const struct fragment *fragment = segment->fragment;
	uint64_t from = fragment->from, until = fragment->until;
	int32_t cpu = segment->tracker.context.cpu;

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
	segment_set_thread_at(segment, tid, from, until);
}

/* ---- Fragments and runs ---- */

static void show_notes(struct segment *segment, const struct fragment *fragment)
{
	const struct stream *stream = segment->window.stream;
	const struct note *notes = segment->setup->notes;

	for (uint32_t i = fragment->first_note; notes && i < fragment->end_note; i++) {
		const struct track_note *note = &stream->track->notes.items[i];

		if (note->stream == stream)
			tracker_note(&segment->tracker, notes, note->index);
	}
}

static void limit_order(struct segment *segment)
{
	if (segment->setup->flow.common_clock &&
	    __builtin_add_overflow(segment->fragment->until, CLOCK_SKEW_NANOSECONDS,
				   &segment->tracker.order_limit))
		segment->tracker.order_limit = UINT64_MAX;
}

static void enter_fragment(struct segment *segment, const struct fragment *fragment)
{
	const struct stream *stream = segment->window.stream;

	/* A loss that breaks no run, or a note, must not overtake the flow before it. */
	if (!fragment->starts_run &&
	    (fragment->is_loss || fragment->first_note < fragment->end_note))
		segment->backend->catch_up(segment);
	segment->fragment = fragment;
	limit_order(segment);
	if (!segment->owning || !stream_has_flow(stream))
		return;
	show_notes(segment, fragment);
	tracker_set_order(&segment->tracker, fragment->order);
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
		segment_date_first_gap(segment);
	else if (fragment->is_dated && segment->setup->flow.common_clock)
		tracker_set_time(&segment->tracker, fragment->until);
	tracker_gap(&segment->tracker, &gap);
}

bool segment_advance(struct segment *segment)
{
	struct window *window = &segment->window;
	struct worker *worker = segment->worker;

	if (window->at < window->limit)
		return true;
	for (const struct fragment *fragment;
	     (fragment = window_advance(window, !segment->owning && !segment->awaits_claim));)
		enter_fragment(segment, fragment);
	if (++worker->windows_since_settling % WINDOWS_BETWEEN_SETTLING == 0)
		tally_settle(&worker->bench.tally);
	return window->at < window->limit;
}

static void next_run(struct segment *segment)
{
	segment->backend->end_run(segment);
	walker_leave(&segment->tracker.walker);
	segment_close_last_charge(segment);

	enum run_start start = window_next_run(&segment->window);

	segment->done = start == RUN_NONE;
	if (segment->done)
		return;
	segment->owning = true;
	segment->awaits_claim = false;
	segment_resume(segment);
	tracker_end_span(&segment->tracker);
	segment->backend->start_run(segment);
	segment->run_follows = segment_loss_before(segment, segment->window.next);
	if (start == RUN_AT_BARRIER && stream_has_flow(segment->window.stream))
		segment_gap(segment, segment->run_follows, GAP_IMPLIED);
}

static void start_batch(struct segment *segment, struct worker *worker, struct batch *batch)
{
	bool is_first = !segment->worker;

	segment->worker = worker;
	segment->at_sync = false;
	tracker_start_batch(&segment->tracker, &worker->bench, batch);
	if (is_first) {
		limit_order(segment);
		segment->backend->start_run(segment);
	}
}

void segment_decode(struct segment *segment, struct worker *worker, struct batch *batch)
{
	struct tracker *tracker = &segment->tracker;

	if (!segment->waits)
		start_batch(segment, worker, batch);
	while (!segment->done && !worker->bench.out_of_memory && !tracker_batch_is_full(tracker) &&
	       !segment->at_sync) {
		segment->waits = segment->window.next.block >= segment->ready_blocks;
		if (segment->waits)
			return;
		if (segment->busy || segment_advance(segment))
			segment->backend->decode(segment);
		else
			next_run(segment);
		if (tracker_span_is_long(tracker))
			tracker_end_span(tracker);
	}
	tracker->walker.target_is_open = false;
	tracker_end_batch(tracker, segment->done);
	if (!segment->done)
		update_order(segment);
}

const struct fragment *segment_probe(struct segment *segment, struct worker *worker,
				     struct batch *batch)
{
	struct window *window = &segment->window;
	const struct fragment *start = NULL;

	start_batch(segment, worker, batch);
	while (!segment->done && !worker->bench.out_of_memory) {
		if (segment->owning && !start)
			start = segment->fragment;
		if (start && (segment->tracker.now.time || !segment->setup->flow.has_time))
			break;
		if (segment->busy || segment_advance(segment)) {
			window->limit = MIN(window->limit, window->at + PROBE_STRIDE);
			segment->backend->decode(segment);
		} else {
			next_run(segment);
		}
		batch_clear(batch);
	}
	return start;
}
