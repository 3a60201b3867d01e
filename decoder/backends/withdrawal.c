#include "decoder/backends/withdrawal.h"

#include "decoder/backends/account.h"

enum {
	/* An inner loop reads past its limit by less, and cuts its spans by no more. */
	APPROACH_BYTES = 128
};

void withdrawals_seek(struct unit_decoder *unit)
{
	unit->withdrawals.state = WITHDRAWALS_SOUGHT;
	unit->withdrawals.is_near = true;
}

void withdrawals_take(struct unit_decoder *unit, struct unit_decoder *seeker)
{
	unit->withdrawals.state = WITHDRAWALS_KNOWN;
	unit->withdrawals.list = seeker->withdrawals.list;
	seeker->withdrawals.list = (withdrawal_list){ 0 };
}

uint64_t withdrawals_settled(const struct unit_decoder *unit)
{
	uint64_t position = unit_position(unit), reach = LONGEST_WITHDRAWAL + 4 * APPROACH_BYTES;

	return unit->withdrawals.state == WITHDRAWALS_UNKNOWN && unit->state != UNIT_DONE
		       ? position - MIN(position, reach)
		       : UINT64_MAX;
}

static void begin(struct unit_decoder *unit, const struct withdrawal *withdrawal)
{
	struct span_builder *builder = &unit->builder;
	struct gap gap = withdrawal->gap;

	unit->backend->catch_up(unit);
	if (builder->walker.cursor.instructions >= withdrawal->instructions)
		return;
	unit_charge(unit, gap.cause);
	gap.tid = builder->context.tid == AUXFLOW_UNKNOWN ? gap.tid : builder->context.tid;
	builder_gap(builder, &gap);
	builder_withdraw(builder, true);
}

void withdrawals_approach(struct unit_decoder *unit)
{
	struct withdrawals *withdrawals = &unit->withdrawals;
	uint64_t position = unit_position(unit);

	if (withdrawals->state != WITHDRAWALS_KNOWN)
		return;
	while (withdrawals->next < withdrawals->list.count && !unit->builder.is_withdrawing &&
	       position >= withdrawals->list.items[withdrawals->next].position)
		begin(unit, &withdrawals->list.items[withdrawals->next++]);

	uint64_t distance = withdrawals->next < withdrawals->list.count
				    ? withdrawals->list.items[withdrawals->next].position - position
				    : UINT64_MAX;

	withdrawals->is_near = unit->builder.is_withdrawing || distance <= APPROACH_BYTES;
	if (!withdrawals->is_near &&
	    distance < (uint64_t)(unit->window.limit - unit->window.at) + APPROACH_BYTES)
		window_limit(&unit->window, distance - APPROACH_BYTES);
}

void withdrawals_note_address(struct unit_decoder *unit, bool starts)
{
	struct withdrawals *withdrawals = &unit->withdrawals;

	if (starts && unit->builder.is_withdrawing)
		builder_withdraw(&unit->builder, false);
	/* No address vouches for the return stack, where a wrong path can show late. */
	if (withdrawals->state != WITHDRAWALS_SOUGHT || (!starts && unit->builder.walker.rules))
		return;
	for (size_t i = 0; i < VOUCHING_ADDRESSES; i++)
		withdrawals->vouched[i] =
			starts || !withdrawals->has_vouched || i + 1 == VOUCHING_ADDRESSES
				? unit_position(unit)
				: withdrawals->vouched[i + 1];
	withdrawals->has_vouched = true;
}

void withdrawals_note_gap(struct unit_decoder *unit, const struct gap *gap, bool follows_flow)
{
	struct withdrawals *withdrawals = &unit->withdrawals;
	uint64_t position = unit_position(unit);
	bool casts_doubt = follows_flow && (gap->cause == AUXFLOW_CAUSE_WRONG_CODE ||
					    gap->cause == AUXFLOW_CAUSE_CORRUPT);

	if (unit->builder.is_withdrawing)
		builder_withdraw(&unit->builder, false);
	if (casts_doubt && withdrawals->state == WITHDRAWALS_UNKNOWN)
		withdrawals->state = WITHDRAWALS_NEEDED;
	if (casts_doubt && withdrawals->has_vouched) {
		struct withdrawal withdrawal = { MAX(withdrawals->vouched[0],
						     position - MIN(position, LONGEST_WITHDRAWAL)),
						 unit->builder.walker.cursor.instructions, *gap };

		worker_check(unit->worker, vec_push(&withdrawals->list, withdrawal));
	}
	withdrawals->has_vouched = false;
}
