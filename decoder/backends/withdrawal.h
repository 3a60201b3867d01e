/*
 * A contradiction or a bad packet is noticed some way after its cause, so the flow just before it
 * may be false. It is withdrawn back to where tracing or the sync period began. Without a return
 * stack, an address in the trace will do, once several later ones have borne it out.
 *
 * Sound trace pays nothing for that. A decoder that meets such a gap stops. Another one then reads
 * the unit packet by packet to find what to withdraw, and the unit is decoded again; see
 * run/redo.h.
 */
#pragma once

#include "decoder/backends/unit.h"

enum {
	/* Bytes of trace. With no address for longer, the flow that is older than this stands. */
	LONGEST_WITHDRAWAL = 4096,
};

/* For a new decoder: stop at the first gap that needs one. */
static inline void withdrawals_watch(struct unit_decoder *unit)
{
	unit->withdrawals.state = unit->setup->withdraws ? WITHDRAWALS_UNKNOWN : WITHDRAWALS_OFF;
}

static inline bool withdrawals_are_needed(const struct unit_decoder *unit)
{
	return unit->withdrawals.state == WITHDRAWALS_NEEDED;
}

/* For a new decoder: have it list them as it goes. */
void withdrawals_seek(struct unit_decoder *unit);
/* For a new decoder: take over those that @seeker has listed. */
void withdrawals_take(struct unit_decoder *unit, struct unit_decoder *seeker);

/* The batches that end before this position are final. */
uint64_t withdrawals_settled(const struct unit_decoder *unit);

/* ---- While decoding ---- */

/* Before each call of the backend: it may limit the window, or start to withdraw. */
void withdrawals_approach(struct unit_decoder *unit);
/* The flow is at the address that the last packet gave. If it @starts there, none before counts. */
void withdrawals_note_address(struct unit_decoder *unit, bool starts);
/* The last address ended an untraced stretch, so no contradiction reaches past it. */
static inline void withdrawals_note_barrier(struct unit_decoder *unit)
{
	unit->withdrawals.has_vouched = false;
}

/* @gap has just been raised. */
void withdrawals_note_gap(struct unit_decoder *unit, const struct gap *gap, bool follows_flow);
