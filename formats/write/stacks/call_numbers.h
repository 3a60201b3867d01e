/* Which frames begin a call, so that all reports number a function's calls alike. */
#pragma once

#include "decoder/calls/stacks.h"

static inline bool frame_entry_is_shown(const struct call_frame *frame)
{
	return frame->origin != ORIGIN_FOUND && !frame->is_late && !frame->is_resumed;
}

/*
 * Whether an inlined @frame is another stay of the call that had one at @address, in the frame of
 * @serial. A new call needs a loop around the last, so it begins at no higher address.
 */
static inline bool stay_goes_on(const struct call_frame *frame, uint64_t serial, uint64_t address)
{
	return frame->serial == serial && (frame->address > address || frame->is_resumed);
}
