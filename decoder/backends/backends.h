#pragma once

#include "decoder/backends/unit.h"

/* Blocks from @first up to @end; or, for a stream of notes, notes. */
struct unit_range {
	uint32_t first, end;
};

/* With the backend that the stream needs. NULL when out of memory. */
struct unit_decoder *start_unit(const struct unit_setup *setup, const struct stream *stream,
				struct unit_range unit);
