/*
 * The stacks of coroutines that are not running. Trace has no stack pointer, so a stack is known
 * only by its return addresses. Where several have the same innermost frames, one that is resumed
 * gets just those, and the rest once a return tells which stack it is.
 */
#pragma once

#include "decoder/calls/frames.h"

/* Suspend the frames above @depth. Each frame that has switched stacks is the last of its own. */
void park_to(struct mover it, size_t depth);

/* Whether a stack of the process waits to return to @address. */
bool parked_waits_at(struct mover it, uint64_t address);

/* Give the empty stack the frames of one that does, with the one that returns there. */
void resume_at(struct mover it, uint64_t address);

/* The only frame `awaits` its callers, and returns to @address. False if it has none there. */
bool resume_callers(struct mover it, uint64_t address);

/* Park the frames up to @depth, from under those that run on another stack. */
void park_beneath(struct mover it, size_t depth);
