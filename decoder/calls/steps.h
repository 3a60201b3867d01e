/* Takes the flow of one thread with real frames, which must be up to date. */
#pragma once

#include "decoder/calls/moves.h"
#include "decoder/calls/rules.h"

ALWAYS_INLINE void arrive(struct mover it, uint64_t address)
{
	if (unlikely(it.stack->state != FLOW_GOES_ON || address != it.stack->expected))
		follow_arrival(it, address);
}

void take_move(struct mover it, const struct move *move);

/* @chosen may be NULL. */
void take_steps(struct mover it, struct step_range steps, struct chosen_instructions *chosen);
