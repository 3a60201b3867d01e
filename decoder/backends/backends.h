/* Which backend reads which stream. */
#pragma once

#include "decoder/backends/account.h"
#include "decoder/backends/threads.h"
#include "decoder/backends/withdrawal.h"

extern const struct backend pt_backend, etm4_backend, etm3_backend, bts_backend, spe_backend;

const struct backend *backend_of(const struct stream *stream);

static inline struct unit_decoder *start_unit(const struct unit_setup *setup,
					      const struct stream *stream, struct unit_range range)
{
	return unit_create(setup, backend_of(stream), stream, range);
}
