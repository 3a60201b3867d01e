#pragma once

#include "decoder/stream/segment.h"

/* Blocks from @first up to @end; or, for a stream of notes, notes. */
struct unit {
	uint32_t first, end;
};

/* With the backend that the stream needs. NULL when out of memory. */
struct segment *start_unit(const struct segment_setup *setup, const struct stream *stream,
			   struct unit unit);
