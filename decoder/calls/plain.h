/*
 * Nearly every call just returns, perhaps after tail calls. So calls are first only listed, and a
 * thread's list is pending until it is full or something unusual happens. Then the listener gets
 * those that have ended, all at once, and the few others become real frames.
 */
#pragma once

#include "decoder/calls/frames.h"

/* The steps of each span from @span to @end, counted from @steps. */
void take_plain_flow(struct mover it, const struct step *steps, const struct span *span,
		     const struct span *end);
