#include "decoder/stream/account.h"

unsigned segment_engine_charge(const struct segment *segment)
{
	return segment->setup->engine == AUXFLOW_ENGINE_LIBRARY ? CHARGE_LIBRARY : CHARGE_FAST;
}

enum auxflow_cause segment_loss_before(const struct segment *segment, struct block_part part)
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

void segment_close_last_charge(struct segment *segment)
{
	if (charge_is_unproven(segment) && segment->lacks_code)
		segment->charge = segment->code_cause;
	close_charge(segment, segment_engine_charge(segment));
}

void segment_resume(struct segment *segment)
{
	segment_charge(segment, segment_engine_charge(segment));
}

bool segment_claim(struct segment *segment, uint64_t position)
{
	segment->done = position >= segment->window.unit_end;
	if (segment->done)
		segment_close_last_charge(segment);
	segment->owning = !segment->done;
	segment->at_sync = segment->setup->pauses_at_sync;
	segment_charge(segment, segment->charge == CHARGE_LIBRARY ? CHARGE_LIBRARY
								  : segment_engine_charge(segment));
	return segment->owning;
}

/* ---- Gaps ---- */

void segment_date_first_gap(struct segment *segment)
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
		segment_date_first_gap(segment);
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
		return segment_loss_before(segment, next);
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
