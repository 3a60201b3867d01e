/* Which backend reads which stream. */
#pragma once

#include "decoder/backends/unit.h"

const struct backend *backend_of(const struct stream *stream);

/* NULL when out of memory. */
static inline struct unit_decoder *start_unit(const struct unit_setup *setup,
					      const struct stream *stream, struct unit_range range)
{
	return unit_create(setup, backend_of(stream), stream, range);
}
