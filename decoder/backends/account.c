#include "decoder/backends/account.h"

unsigned unit_engine_charge(const struct unit_decoder *unit)
{
	return unit->setup->engine == AUXFLOW_ENGINE_LIBRARY ? CHARGE_LIBRARY : CHARGE_FAST;
}

enum auxflow_cause unit_loss_before(const struct unit_decoder *unit, struct block_part part)
{
	const struct track *track = unit->window.stream->track;
	const struct fragment *fragment = block_fragment(track, part.block);
	uint64_t offset = track->blocks.items[part.block].offset + part.from;
	const struct payload *payload =
		fragment->size ? track->extents[fragment->extent].payload : NULL;

	/* A barrier at the very start of a fragment marks the loss that its record reports. */
	for (; offset <= FRAME_SIZE && fragment > track->fragments.items && fragment[-1].is_loss;
	     fragment--)
		if (fragment[-1].starts_sequence)
			return fragment[-1].cause;
	if (unit->setup->flow.capture->snapshot_mode || (payload && payload->in_sample))
		return AUXFLOW_CAUSE_OVERWRITTEN;
	return part.from ? AUXFLOW_CAUSE_OVERFLOW : AUXFLOW_CAUSE_NO_SYNC;
}

/* ---- The account of bytes ---- */

static bool charge_is_unproven(const struct unit_decoder *unit)
{
	return (unit->charge == CHARGE_FAST || unit->charge == CHARGE_LIBRARY) &&
	       unit->builder.walker.cursor.instructions == unit->instructions_when_charged;
}

static void close_charge(struct unit_decoder *unit, unsigned next_charge)
{
	uint64_t position = MAX(unit_position(unit), unit->charged_until);
	uint64_t instructions = unit->builder.walker.cursor.instructions;
	bool has_frames = unit->window.stream->track->has_frames;

	if (instructions != unit->instructions_when_charged)
		unit->lacks_code = false;
	if (!unit->setup->is_probe)
		unit->worker->charged[has_frames][unit->charge] += position - unit->charged_until;
	unit->charged_until = position;
	unit->charge = unit->owning ? next_charge : CHARGE_OTHER_UNIT;
	unit->instructions_when_charged = instructions;
}

/* Sync and timing packets share the fate of the flow that they lead to, or else followed. */
void unit_charge(struct unit_decoder *unit, unsigned charge)
{
	if (!charge_is_unproven(unit) || charge != unit->charge)
		close_charge(unit, charge);
}

void unit_close_last_charge(struct unit_decoder *unit)
{
	if (charge_is_unproven(unit) && unit->lacks_code)
		unit->charge = unit->code_cause;
	close_charge(unit, unit_engine_charge(unit));
}

void unit_resume(struct unit_decoder *unit)
{
	unit_charge(unit, unit_engine_charge(unit));
}

bool unit_claim(struct unit_decoder *unit, uint64_t position)
{
	unit->done = position >= unit->window.unit_end;
	if (unit->done)
		unit_close_last_charge(unit);
	unit->owning = !unit->done;
	unit->at_sync = unit->setup->pauses_at_sync;
	unit_charge(unit,
		    unit->charge == CHARGE_LIBRARY ? CHARGE_LIBRARY : unit_engine_charge(unit));
	return unit->owning;
}

/* ---- Gaps ---- */

void unit_date_first_gap(struct unit_decoder *unit)
{
	struct span_builder *builder = &unit->builder;
	const struct flow_setup *setup = builder->setup;

	if (builder->now.time || !unit->starts_track || !setup->common_clock)
		return;

	struct slice_range slices = history_slices(setup->history, builder->context.cpu, 0);

	while (slices.first < slices.end && slices.first->tid != AUXFLOW_UNKNOWN &&
	       !history_has_code(setup->history, slices.first->tid))
		slices.first++;
	if (slices.first < slices.end && !setup->capture->traces_kernel)
		builder_set_time(builder, slices.first->begin);
}

/* Whether a gap is about the code of one thread, or about trace that may be anyone's. */
enum subject {
	ABOUT_TRACE,
	ABOUT_CODE
};

static void raise_gap(struct unit_decoder *unit, struct gap gap, enum subject subject)
{
	struct span_builder *builder = &unit->builder;
	struct gap *open = &builder->gaps.open;

	walker_leave(&builder->walker);
	if (!unit->owning)
		return;
	/* A start that led nowhere decoded nothing. */
	if (subject == ABOUT_CODE && charge_is_unproven(unit))
		unit->charge = gap.cause;
	close_charge(unit, gap.cause);
	unit->lacks_code = subject == ABOUT_CODE;
	unit->code_cause = gap.cause;
	gap.cpu = builder->context.cpu;
	gap.tid = builder->context.tid;
	gap.moment = builder->moment;
	if (subject == ABOUT_TRACE && gap.tid == AUXFLOW_UNKNOWN)
		gap.tid = unit->fragment->tid;
	gap.any_thread =
		subject == ABOUT_TRACE && gap.cpu != AUXFLOW_UNKNOWN && !unit->fragment->one_thread;
	if (gap.any_thread)
		unit_date_first_gap(unit);
	builder_gap(builder, &gap);
	if (!open->file_offset && builder->setup->detail != DETAIL_COUNTS) {
		uint64_t offset;
		uint32_t block = window_locate(&unit->window, unit_position(unit), &offset);

		open->file_offset = block_file_offset(unit->window.stream->track, block, offset);
	}
}

void unit_gap(struct unit_decoder *unit, enum auxflow_cause cause, enum gap_origin origin)
{
	raise_gap(unit, (struct gap){ .cause = cause, .origin = origin, .skipped_bytes = true },
		  ABOUT_TRACE);
}

/* The code at @blamed is at fault. @address is the same, or 0 if only its file is known. */
static enum auxflow_cause raise_code_gap(struct unit_decoder *unit, enum auxflow_cause cause,
					 uint64_t blamed, uint64_t address)
{
	struct span_builder *builder = &unit->builder;
	struct code_lookup lookup =
		view_lookup(&builder->context.view, builder->walker.bench->store, blamed);

	if (cause == AUXFLOW_CAUSE_MISSING_CODE && lookup.ambiguous)
		cause = AUXFLOW_CAUSE_AMBIGUOUS_CODE;
	else if (cause == AUXFLOW_CAUSE_MISSING_CODE && !lookup.mapping && unit->thread_is_lost)
		cause = AUXFLOW_CAUSE_LOST_RECORDS;
	raise_gap(unit,
		  (struct gap){ .cause = cause,
				.address = address,
				.dso = lookup.mapping ? lookup.mapping->dso : NULL },
		  ABOUT_CODE);
	return cause;
}

enum auxflow_cause unit_lacks_code(struct unit_decoder *unit, uint64_t address)
{
	return raise_code_gap(unit, AUXFLOW_CAUSE_MISSING_CODE, address, address);
}

enum auxflow_cause unit_walk_failed(struct unit_decoder *unit, enum walk_result result,
				    enum auxflow_cause stack_lost_to)
{
	const struct walker *walker = &unit->builder.walker;
	/* Past a branch whose target never came, the walker is in a mapping but at no address. */
	bool has_address = walker->cursor.place != NODE_AWAITING;
	uint64_t address = has_address ? walker_address(walker) : 0;

	if (result == WALK_UNREADABLE)
		return unit_lacks_code(unit, address);
	if (result != WALK_EMPTY_STACK || stack_lost_to == AUXFLOW_CAUSE_WRONG_CODE)
		return raise_code_gap(unit, AUXFLOW_CAUSE_WRONG_CODE,
				      has_address ? address : walker->cursor.bias, address);

	/* The code here is fine: the call was in the trace that an earlier gap stands for. */
	raise_gap(unit, (struct gap){ .cause = stack_lost_to, .address = address }, ABOUT_CODE);
	return stack_lost_to;
}

void unit_lacks_sync(struct unit_decoder *unit)
{
	if (unit->charge >= CHARGE_FAST)
		unit_gap(unit, unit->lost_before, GAP_IMPLIED);
}

enum auxflow_cause unit_cut_cause(const struct unit_decoder *unit)
{
	const struct track *track = unit->window.stream->track;
	struct block_part next = unit->window.next;

	if (next.from)
		return unit_loss_before(unit, next);
	if (next.block < track->blocks.count && block_fragment(track, next.block)->is_loss)
		return block_fragment(track, next.block)->cause;
	return AUXFLOW_CAUSE_CUT_SHORT;
}

void unit_skip(struct unit_decoder *unit, const uint8_t *until)
{
	const uint8_t *at = unit->window.at;
	bool is_arm = unit->window.stream->kind != STREAM_PT;

	while (at < until && (!*at || (is_arm && *at == TRBE_FILLER)))
		at++;
	if (at < until)
		unit_lacks_sync(unit);
	unit->window.at = until;
}
