/* Context switches and samples, which are shown in their place in the flow. */
#pragma once

#include "decoder/pipeline/layout.h"

/*
 * List them in the layout. If the trace shares no clock with them, each also goes before the first
 * fragment of its CPU or thread that ended after it. False when out of memory.
 */
bool place_notes(struct layout *layout, const struct capture *capture,
		 const struct history *history);
