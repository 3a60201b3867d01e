/* Flow that leaves several frames at once: exceptions, longjmp and changes of stack. */
#pragma once

#include "decoder/calls/transfers.h"

void save_context(struct mover it, uint64_t address);

/* The depth of the frame that called setjmp before @address, or 0. */
size_t depth_saved_at(struct mover it, uint64_t address);

/* Whether the flow goes to a stack that waits at @to. The last frame may wait there too. */
bool resume_parked(struct mover it, struct target to);

/* Whether something that is known waits for the flow at @to. */
bool land(struct mover it, struct target to);

/* Nothing explains the flow, so it is on a stack that has not been seen. */
void start_stack(struct mover it, struct target to);
