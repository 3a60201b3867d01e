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

static unsigned engine_charge(const struct segment *segment)
{
	return segment->setup->engine == AUXFLOW_ENGINE_LIBRARY ? CHARGE_LIBRARY : CHARGE_FAST;
}

/* Why trace is missing just before @part, as far as the track tells. */
static enum auxflow_cause loss_before(const struct segment *segment, struct block_part part)
{
	const struct track *track = segment->window.stream->track;
	const struct fragment *fragment = block_fragment(track, part.block);
	uint64_t offset = track->blocks.items[part.block].offset + part.from;
	const struct payload *payload =
		fragment->size ? track->extents[fragment->extent].payload : NULL;

	/* A barrier at the very start of a fragment marks the loss that its record reports. */
	for (; offset <= FRAME_SIZE && fragment > track->fragments.items && fragment[-1].is_loss;
	     fragment--)
		if (fragment[-1].starts_run)
			return fragment[-1].cause;
	if (segment->setup->flow.capture->snapshot_mode || (payload && payload->in_sample))
		return AUXFLOW_CAUSE_OVERWRITTEN;
	return part.from ? AUXFLOW_CAUSE_OVERFLOW : AUXFLOW_CAUSE_NO_SYNC;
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
	segment->charge = segment->owning ? engine_charge(segment) : CHARGE_OTHER_UNIT;
	window_init(&segment->window, stream, setup->frames, first_block, end_block);
	segment->run_follows = loss_before(segment, segment->window.next);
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

static bool charge_is_unproven(const struct segment *segment)
{
	return (segment->charge == CHARGE_FAST || segment->charge == CHARGE_LIBRARY) &&
	       segment->tracker.walker.cursor.instructions == segment->instructions_when_charged;
}

static void close_charge(struct segment *segment, unsigned next_charge)
{
	uint64_t position = MAX(segment_position(segment), segment->charged_until);
	uint64_t instructions = segment->tracker.walker.cursor.instructions;
	bool has_frames = segment->window.stream->track->has_frames;

	if (instructions != segment->instructions_when_charged)
		segment->lacks_code = false;
	if (!segment->setup->is_probe)
		segment->worker->charged[has_frames][segment->charge] +=
			position - segment->charged_until;
	segment->charged_until = position;
	segment->charge = segment->owning ? next_charge : CHARGE_OTHER_UNIT;
	segment->instructions_when_charged = instructions;
}

/* Sync and timing packets share the fate of the flow that they lead to, or else followed. */
void segment_charge(struct segment *segment, unsigned charge)
{
	if (!charge_is_unproven(segment) || charge != segment->charge)
		close_charge(segment, charge);
}

static void close_last_charge(struct segment *segment)
{
	if (charge_is_unproven(segment) && segment->lacks_code)
		segment->charge = segment->code_cause;
	close_charge(segment, engine_charge(segment));
}

void segment_resume(struct segment *segment)
{
	segment_charge(segment, engine_charge(segment));
}

bool segment_claim(struct segment *segment, uint64_t position)
{
	segment->done = position >= segment->window.unit_end;
	if (segment->done)
		close_last_charge(segment);
	segment->owning = !segment->done;
	segment->at_sync = segment->setup->pauses_at_sync;
	segment_charge(segment,
		       segment->charge == CHARGE_LIBRARY ? CHARGE_LIBRARY : engine_charge(segment));
	return segment->owning;
}

/* ---- Gaps ---- */

/* A gap before a track's first timestamp reaches back to the first traced thread on its CPU. */
static void date_first_gap(struct segment *segment)
{
	struct tracker *tracker = &segment->tracker;
	const struct flow_setup *setup = tracker->setup;

	if (tracker->now.time || !segment->starts_track || !setup->common_clock)
		return;

	struct slice_range slices = history_slices(setup->history, tracker->context.cpu, 0);

	while (slices.first < slices.end && slices.first->tid != AUXFLOW_UNKNOWN &&
	       !history_has_code(setup->history, slices.first->tid))
		slices.first++;
	if (slices.first < slices.end && !setup->capture->traces_kernel)
		tracker_set_time(tracker, slices.first->begin);
}

/* Whether a gap is about the code of one thread, or about trace that may be anyone's. */
enum subject {
	ABOUT_TRACE,
	ABOUT_CODE
};

static void report(struct segment *segment, struct gap gap, enum subject subject)
{
	struct tracker *tracker = &segment->tracker;
	struct gap *open = &tracker->gaps.open;

	walker_leave(&tracker->walker);
	if (!segment->owning)
		return;
	/* A start that led nowhere decoded nothing. */
	if (subject == ABOUT_CODE && charge_is_unproven(segment))
		segment->charge = gap.cause;
	close_charge(segment, gap.cause);
	segment->lacks_code = subject == ABOUT_CODE;
	segment->code_cause = gap.cause;
	gap.cpu = tracker->context.cpu;
	gap.tid = tracker->context.tid;
	gap.moment = tracker->moment;
	if (subject == ABOUT_TRACE && gap.tid == AUXFLOW_UNKNOWN)
		gap.tid = segment->fragment->tid;
	gap.any_thread = subject == ABOUT_TRACE && gap.cpu != AUXFLOW_UNKNOWN &&
			 !segment->fragment->one_thread;
	if (gap.any_thread)
		date_first_gap(segment);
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
	report(segment, (struct gap){ .cause = cause, .origin = origin, .skipped_bytes = true },
	       ABOUT_TRACE);
}

/* The code at @blamed is at fault. @address is the same, or 0 if only its file is known. */
static enum auxflow_cause report_code(struct segment *segment, enum auxflow_cause cause,
				      uint64_t blamed, uint64_t address)
{
	struct tracker *tracker = &segment->tracker;
	struct sighting sighting =
		view_look(&tracker->context.view, tracker->walker.bench->store, blamed);

	if (cause == AUXFLOW_CAUSE_MISSING_CODE && sighting.ambiguous)
		cause = AUXFLOW_CAUSE_AMBIGUOUS_CODE;
	else if (cause == AUXFLOW_CAUSE_MISSING_CODE && !sighting.mapping &&
		 segment->thread_is_lost)
		cause = AUXFLOW_CAUSE_LOST_RECORDS;
	report(segment,
	       (struct gap){ .cause = cause,
			     .address = address,
			     .source = sighting.mapping ? sighting.mapping->source : NULL },
	       ABOUT_CODE);
	return cause;
}

enum auxflow_cause segment_lacks_code(struct segment *segment, uint64_t address)
{
	return report_code(segment, AUXFLOW_CAUSE_MISSING_CODE, address, address);
}

enum auxflow_cause segment_walk_failed(struct segment *segment, enum walk_result result,
				       enum auxflow_cause stack_lost_to)
{
	const struct walker *walker = &segment->tracker.walker;
	/* Past a branch whose target never came, the walker is in a mapping but at no address. */
	bool has_address = walker->cursor.place != NODE_AWAITING;
	uint64_t address = has_address ? walker_address(walker) : 0;

	if (result == WALK_UNREADABLE)
		return segment_lacks_code(segment, address);
	if (result != WALK_EMPTY_STACK || stack_lost_to == AUXFLOW_CAUSE_WRONG_CODE)
		return report_code(segment, AUXFLOW_CAUSE_WRONG_CODE,
				   has_address ? address : walker->cursor.bias, address);

	/* The code here is fine: the call was in the trace that an earlier gap stands for. */
	report(segment, (struct gap){ .cause = stack_lost_to, .address = address }, ABOUT_CODE);
	return stack_lost_to;
}

void segment_lacks_sync(struct segment *segment)
{
	if (segment->charge >= CHARGE_FAST)
		segment_gap(segment, segment->run_follows, GAP_IMPLIED);
}

enum auxflow_cause segment_cut_cause(const struct segment *segment)
{
	const struct track *track = segment->window.stream->track;
	struct block_part next = segment->window.next;

	if (next.from)
		return loss_before(segment, next);
	if (next.block < track->blocks.count && block_fragment(track, next.block)->is_loss)
		return block_fragment(track, next.block)->cause;
	return AUXFLOW_CAUSE_CUT_SHORT;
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
		date_first_gap(segment);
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
	close_last_charge(segment);

	enum run_start start = window_next_run(&segment->window);

	segment->done = start == RUN_NONE;
	if (segment->done)
		return;
	segment->owning = true;
	segment->awaits_claim = false;
	segment_resume(segment);
	tracker_end_span(&segment->tracker);
	segment->backend->start_run(segment);
	segment->run_follows = loss_before(segment, segment->window.next);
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
