#include "decoder/backends/account.h"

#include "decoder/backends/withdrawal.h"

/* ---- The account of bytes ---- */

static unsigned engine_charge(const struct unit_decoder *unit)
{
	return unit->setup->engine == AUXFLOW_ENGINE_LIBRARY ? CHARGE_LIBRARY : CHARGE_FAST;
}

static bool charge_is_unproven(const struct unit_decoder *unit)
{
	return (unit->account.charge == CHARGE_FAST || unit->account.charge == CHARGE_LIBRARY) &&
	       unit->builder.walker.cursor.instructions == unit->account.instructions;
}

static void close_charge(struct unit_decoder *unit, unsigned next_charge)
{
	struct byte_account *account = &unit->account;
	uint64_t position = MAX(unit_position(unit), account->position);
	uint64_t instructions = unit->builder.walker.cursor.instructions;

	unit->builder.batch->charged[account->charge] += position - account->position;
	*account = (struct byte_account){
		unit_owns_bytes(unit) ? next_charge : CHARGE_OTHER_UNIT, position, instructions,
		instructions == account->instructions ? account->code_gap : CHARGE_OTHER_UNIT
	};
}

/* Sync and timing packets lead up to flow, so they stay in one charge with it. */
void unit_charge(struct unit_decoder *unit, unsigned charge)
{
	if (!charge_is_unproven(unit) || charge != unit->account.charge)
		close_charge(unit, charge);
}

void unit_close_last_charge(struct unit_decoder *unit)
{
	if (charge_is_unproven(unit) && unit->account.code_gap != CHARGE_OTHER_UNIT)
		unit->account.charge = unit->account.code_gap;
	close_charge(unit, engine_charge(unit));
}

void unit_resume(struct unit_decoder *unit)
{
	unit_charge(unit, engine_charge(unit));
}

/* ---- Gaps ---- */

/* A gap before a track's first timestamp reaches back to the first traced thread on its CPU. */
static void date_first_gap(struct unit_decoder *unit)
{
	struct span_builder *builder = &unit->builder;
	const struct flow_setup *setup = builder->setup;

	if (builder->now.time || unit->range.first || !setup->common_clock)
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

	walker_leave(&builder->walker);
	if (!unit_owns_bytes(unit))
		return;
	bool follows_flow = unit->account.charge == CHARGE_FAST && !charge_is_unproven(unit);

	/* A start that led nowhere decoded nothing. */
	if (subject == ABOUT_CODE && charge_is_unproven(unit))
		unit->account.charge = gap.cause;
	close_charge(unit, gap.cause);
	unit->account.code_gap = subject == ABOUT_CODE ? gap.cause : CHARGE_OTHER_UNIT;
	gap.cpu = builder->context.cpu;
	gap.tid = builder->context.tid;
	gap.moment = builder->moment;
	if (subject == ABOUT_TRACE && gap.tid == AUXFLOW_UNKNOWN)
		gap.tid = unit->fragment->tid;
	gap.any_thread =
		subject == ABOUT_TRACE && gap.cpu != AUXFLOW_UNKNOWN && !unit->fragment->one_thread;
	if (gap.any_thread)
		date_first_gap(unit);

	struct gap *open = builder_gap(builder, &gap);

	if (!open->file_offset && builder->setup->detail != DETAIL_COUNTS) {
		struct stream_position at = unit_locate(unit);

		open->file_offset =
			block_file_offset(unit->window.stream->track, at.block, at.offset);
	}
	gap.file_offset = open->file_offset;
	withdrawals_note_gap(unit, &gap, follows_flow);
}

void unit_gap(struct unit_decoder *unit, enum auxflow_cause cause, enum gap_origin origin)
{
	raise_gap(unit, (struct gap){ .cause = cause, .origin = origin, .skipped_bytes = true },
		  ABOUT_TRACE);
}

/* The code at @blamed is at fault. @address is the same, or 0 if only its file is known. */
static enum auxflow_cause raise_code_gap(struct unit_decoder *unit, enum auxflow_cause cause,
					 uint64_t blamed, uint64_t address, uint64_t period)
{
	struct span_builder *builder = &unit->builder;
	struct code_lookup lookup =
		view_lookup(&builder->context.view, builder->walker.worker->store, blamed);

	if (cause == AUXFLOW_CAUSE_MISSING_CODE && lookup.ambiguous)
		cause = AUXFLOW_CAUSE_AMBIGUOUS_CODE;
	else if (cause == AUXFLOW_CAUSE_MISSING_CODE && !lookup.mapping &&
		 (builder->thread_is_lost || map_may_be_lost(&builder->context.view, blamed)))
		cause = AUXFLOW_CAUSE_LOST_RECORDS;
	raise_gap(unit,
		  (struct gap){ .cause = cause,
				.address = address,
				.dso = lookup.mapping ? lookup.mapping->dso : NULL,
				.period = period },
		  ABOUT_CODE);
	return cause;
}

enum auxflow_cause unit_lacks_code(struct unit_decoder *unit, uint64_t address)
{
	return raise_code_gap(unit, AUXFLOW_CAUSE_MISSING_CODE, address, address, 0);
}

static uint64_t period_of(const struct unit_decoder *unit)
{
	return hash_mix(hash_mix((uintptr_t)unit->window.stream) ^
			(uint64_t)unit->range.first << 32 ^ unit->claimed_at) |
	       1;
}

/* No program runs off the end of its own code, but a walk that has gone astray does. */
static bool is_past_end_of_program(const struct unit_decoder *unit, uint64_t address)
{
	enum {
		SMALLEST_PAGE = 4096
	};
	const struct view *view = &unit->builder.context.view;
	struct code_lookup before = view_lookup(view, unit->worker->store, address - 1);

	return before.region && before.mapping->end == address && !(address % SMALLEST_PAGE) &&
	       before.mapping->dso->file->kind == CODE_FILE && !before.mapping->dso->file->path &&
	       !view_lookup(view, unit->worker->store, address).mapping;
}

enum auxflow_cause unit_walk_failed(struct unit_decoder *unit, enum walk_result result,
				    enum auxflow_cause stack_lost_to)
{
	const struct walker *walker = &unit->builder.walker;
	/* Past a branch whose target never came, the walker is in a mapping but at no address. */
	bool has_address = walker->cursor.place != NODE_AWAITING;
	uint64_t address = has_address ? walker_address(walker) : 0;

	if (result == WALK_UNREADABLE && is_past_end_of_program(unit, address))
		return raise_code_gap(unit, AUXFLOW_CAUSE_WRONG_CODE, address - 1, address,
				      period_of(unit));
	if (result == WALK_UNREADABLE)
		return unit_lacks_code(unit, address);
	if (result != WALK_EMPTY_STACK || stack_lost_to == AUXFLOW_CAUSE_WRONG_CODE)
		return raise_code_gap(unit, AUXFLOW_CAUSE_WRONG_CODE,
				      has_address ? address : walker->cursor.bias, address,
				      result == WALK_EMPTY_STACK ? 0 : period_of(unit));

	/* The code here is fine: the call was in the trace that an earlier gap stands for. */
	raise_gap(unit, (struct gap){ .cause = stack_lost_to, .address = address }, ABOUT_CODE);
	return stack_lost_to;
}

void unit_pass_loss(struct unit_decoder *unit, const struct fragment *loss)
{
	struct gap gap = { .cause = loss->cause,
			   .origin = loss->origin,
			   .any_thread = loss->any_thread,
			   .cpu = unit->window.stream->cpu,
			   .tid = loss->tid,
			   .moment = loss->until,
			   .file_offset = loss->file_offset };

	/* All sources of a shared sink meet its losses. One that was idle has a gap only if it has
	 * flow. */
	if (unit->window.stream->track->has_frames &&
	    history_never_traced(unit->setup->flow.history, gap.cpu))
		gap.origin = GAP_IMPLIED;
	if (gap.any_thread)
		date_first_gap(unit);
	else if (loss->is_dated && unit->setup->flow.common_clock)
		builder_set_time(&unit->builder, loss->until);
	builder_gap(&unit->builder, &gap);
}

void unit_lacks_sync(struct unit_decoder *unit)
{
	if (unit->account.charge >= CHARGE_FAST)
		unit_gap(unit, unit->lost_before, GAP_IMPLIED);
}

enum auxflow_cause unit_cut_cause(const struct unit_decoder *unit)
{
	const struct track *track = unit->window.stream->track;
	struct block_part next = unit->window.next;

	if (next.from)
		return track_cause_before(track, next);
	if (next.block < track->blocks.count && block_fragment(track, next.block)->is_loss)
		return block_fragment(track, next.block)->cause;
	return AUXFLOW_CAUSE_CUT_SHORT;
}

void unit_skip(struct unit_decoder *unit, const uint8_t *until, uint8_t padding)
{
	const uint8_t *at = unit->window.at;

	while (at < until && (!*at || *at == padding))
		at++;
	if (at < until)
		unit_lacks_sync(unit);
	window_seek(&unit->window, until);
}
