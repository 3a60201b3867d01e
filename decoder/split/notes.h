/* Context switches and samples, which are shown in their place in the flow. */
#pragma once

#include "decoder/split/split.h"

bool list_notes(struct split *split, const struct capture *capture, const struct history *history);

/*
 * For trace that shares no clock with the notes: each goes before the first fragment of its CPU or
 * thread that ended after it.
 */
bool attach_notes(struct split *split);
