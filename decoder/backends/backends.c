#include "decoder/backends/backends.h"

/* Bytes that no decoder is there for only go into the account. Any byte can start a unit. */
static void count_bytes(struct unit_decoder *unit)
{
	struct window *window = &unit->window;
	uint64_t position = unit_position(unit);

	if (!unit_claim(unit, position))
		return;

	if (window->stream->kind == STREAM_UNKNOWN_IDS)
		unit_gap(unit, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED);
	else if (window->stream->kind == STREAM_NO_INSTRUCTIONS)
		unit_charge(unit, CHARGE_NO_INSTRUCTIONS);
	else
		unit_charge(unit, unit->lost_before);
	window_skip(window,
		    MIN((uint64_t)(window->limit - window->at), window->unit_end - position));
}

static const struct backend counting_backend = { .start_sequence = unit_do_nothing,
						 .decode = count_bytes,
						 .catch_up = unit_do_nothing,
						 .end_sequence = unit_do_nothing };

const struct backend *backend_of(const struct stream *stream)
{
	static const struct backend *const backends[] = {
		[STREAM_PT] = &pt_backend,     [STREAM_ETM4] = &etm4_backend,
		[STREAM_ETM3] = &etm3_backend, [STREAM_BTS] = &bts_backend,
		[STREAM_SPE] = &spe_backend,
	};

	return stream_has_flow(stream) ? backends[stream->kind] : &counting_backend;
}
