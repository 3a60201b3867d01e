#include "decoder/stream/segment.h"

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
	return tally_init(&bench->tally, &bench->store->graph, setup->capture->pmu == PMU_INTEL_PT,
			  setup->detail == DETAIL_COUNTS) &&
	       vec_reserve(&bench->discarded, MAX_GROUP_STEPS);
}

void worker_deinit(struct worker *worker)
{
	tally_deinit(&worker->bench.tally);
	vec_free(&worker->bench.discarded);
}

static unsigned engine_charge(const struct segment *segment)
{
	return segment->setup->engine == AUXFLOW_ENGINE_LIBRARY ? CHARGE_LIBRARY : CHARGE_FAST;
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
	segment->fragment = block_fragment(track, first_block);
	segment->owning = !track->blocks.items[first_block].offset && segment->fragment->starts_run;
	segment->charge = segment->owning ? engine_charge(segment) : CHARGE_OTHER_UNIT;
	window_init(&segment->window, stream, setup->frames, first_block, end_block);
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

/* ---- The account of bytes ---- */

static void charge_until(struct segment *segment, uint64_t position, unsigned charge)
{
	position = MAX(position, segment->charged_until);
	if (!segment->setup->is_probe)
		segment->worker
			->charged[segment->window.stream->track->has_frames][segment->charge] +=
			position - segment->charged_until;
	segment->charged_until = position;
	segment->charge = segment->owning ? charge : CHARGE_OTHER_UNIT;
	segment->instructions_when_charged = segment->tracker.walker.cursor.instructions;
}

void segment_charge(struct segment *segment, unsigned charge)
{
	charge_until(segment, segment_position(segment), charge);
}

void segment_resume(struct segment *segment)
{
	segment_charge(segment, engine_charge(segment));
}

bool segment_claim(struct segment *segment, uint64_t position)
{
	segment->done = position >= segment->window.unit_end;
	segment->owning = !segment->done;
	segment->at_sync = segment->setup->pauses_at_sync;
	segment_charge(segment,
		       segment->charge == CHARGE_LIBRARY ? CHARGE_LIBRARY : engine_charge(segment));
	return segment->owning;
}

/* ---- Gaps ---- */

static void report(struct segment *segment, struct gap gap)
{
	struct tracker *tracker = &segment->tracker;
	struct gap *open = &tracker->gaps.open;

	walker_leave(&tracker->walker);
	if (!segment->owning)
		return;
	/* A start that led nowhere decoded nothing. */
	if (tracker->walker.cursor.instructions == segment->instructions_when_charged &&
	    segment->charge >= CHARGE_FAST && gap.address)
		segment->charge = gap.cause;
	segment_charge(segment, gap.cause);
	gap.cpu = tracker->context.cpu;
	gap.tid = tracker->context.tid;
	gap.moment = tracker->moment;
	if (!gap.address && segment->fragment->tid != AUXFLOW_UNKNOWN && gap.tid == AUXFLOW_UNKNOWN)
		gap.tid = segment->fragment->tid;
	gap.any_thread =
		!gap.address && gap.cpu != AUXFLOW_UNKNOWN && !segment->fragment->one_thread;
	tracker_gap(tracker, &gap);
	if (!open->file_offset && tracker->setup->detail != DETAIL_COUNTS) {
		uint64_t offset;
		uint32_t block =
			window_locate(&segment->window, segment_position(segment), &offset);

		open->file_offset = block_file_offset(segment->window.stream->track, block, offset);
	}
}

void segment_gap(struct segment *segment, enum auxflow_cause cause, enum gap_origin origin)
{
	report(segment, (struct gap){ .cause = cause, .origin = origin, .skipped_bytes = true });
}

static enum auxflow_cause report_code(struct segment *segment, enum auxflow_cause cause,
				      uint64_t address)
{
	struct tracker *tracker = &segment->tracker;
	struct sighting sighting =
		view_look(&tracker->context.view, tracker->walker.bench->store, address);

	if (cause == AUXFLOW_CAUSE_MISSING_CODE && sighting.ambiguous)
		cause = AUXFLOW_CAUSE_AMBIGUOUS_CODE;
	else if (cause == AUXFLOW_CAUSE_MISSING_CODE && !sighting.mapping &&
		 segment->thread_is_lost)
		cause = AUXFLOW_CAUSE_LOST_RECORDS;
	report(segment,
	       (struct gap){ .cause = cause,
			     .address = address ? address : 1,
			     .source = sighting.mapping ? sighting.mapping->source : NULL });
	return cause;
}

enum auxflow_cause segment_lacks_code(struct segment *segment, uint64_t address)
{
	return report_code(segment, AUXFLOW_CAUSE_MISSING_CODE, address);
}

enum auxflow_cause segment_walk_failed(struct segment *segment, enum walk_result result,
				       enum auxflow_cause stack_lost_to)
{
	uint64_t address = walker_address(&segment->tracker.walker);

	if (result == WALK_UNREADABLE)
		return segment_lacks_code(segment, address);
	if (result != WALK_EMPTY_STACK || stack_lost_to == AUXFLOW_CAUSE_WRONG_CODE)
		return report_code(segment, AUXFLOW_CAUSE_WRONG_CODE, address);

	/* The code here is fine: the call was in the trace that an earlier gap stands for. */
	report(segment, (struct gap){ .cause = stack_lost_to, .address = address });
	return stack_lost_to;
}

void segment_lacks_sync(struct segment *segment)
{
	bool is_snapshot = segment->setup->flow.capture->snapshot_mode;

	if (segment->charge >= CHARGE_FAST)
		segment_gap(segment,
			    is_snapshot ? AUXFLOW_CAUSE_OVERWRITTEN : AUXFLOW_CAUSE_NO_SYNC,
			    GAP_IMPLIED);
}

void segment_skip(struct segment *segment, const uint8_t *until)
{
	const uint8_t *at = segment->window.at;
	bool is_arm = segment->window.stream->kind != STREAM_PT;

	while (at < until && (!*at || (is_arm && *at == TRBE_FILLER)))
		at++;
	if (at < until)
		segment_lacks_sync(segment);
	segment->window.at = until;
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
	segment_resume(segment);

	enum run_start start = window_next_run(&segment->window);

	segment->done = start == RUN_NONE;
	if (segment->done)
		return;
	segment->owning = true;
	segment->awaits_claim = false;
	segment_resume(segment);
	tracker_end_span(&segment->tracker);
	segment->backend->start_run(segment);
	if (start == RUN_AT_BARRIER && stream_has_flow(segment->window.stream))
		segment_gap(segment,
			    segment->setup->flow.capture->snapshot_mode ? AUXFLOW_CAUSE_OVERWRITTEN
									: AUXFLOW_CAUSE_OVERFLOW,
			    GAP_IMPLIED);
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

	start_batch(segment, worker, batch);
	while (!segment->done && !worker->bench.out_of_memory && !tracker_batch_is_full(tracker) &&
	       !segment->at_sync) {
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
