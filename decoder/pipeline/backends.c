#include "decoder/pipeline/backends.h"

#include "decoder/bts/decoder.h"
#include "decoder/coresight/decoder.h"
#include "decoder/coresight/etm3.h"
#include "decoder/pt/decoder.h"
#include "decoder/spe/decoder.h"

/* Bytes that no decoder is there for only go into the account. Any byte can start a unit. */
static void count_bytes(struct segment *segment)
{
	struct window *window = &segment->window;
	uint64_t position = segment_position(segment);

	if (!segment_claim(segment, position))
		return;
	segment->tracker.now.order = ORDER_AT_END;
	if (window->stream->kind == STREAM_UNKNOWN_IDS)
		segment_gap(segment, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED);
	else if (window->stream->kind == STREAM_NO_INSTRUCTIONS)
		segment_charge(segment, CHARGE_NO_INSTRUCTIONS);
	else
		segment_charge(segment, segment->run_follows);
	window->at += MIN((uint64_t)(window->limit - window->at), window->unit_end - position);
}

static const struct backend counting_backend = { .start_run = segment_do_nothing,
						 .decode = count_bytes,
						 .catch_up = segment_do_nothing,
						 .end_run = segment_do_nothing };

struct segment *start_unit(const struct segment_setup *setup, const struct stream *stream,
			   struct unit unit)
{
	static const struct backend *const backends[] = {
		[STREAM_PT] = &pt_backend,     [STREAM_ETM4] = &etm4_backend,
		[STREAM_ETM3] = &etm3_backend, [STREAM_BTS] = &bts_backend,
		[STREAM_SPE] = &spe_backend,
	};

	return segment_create(setup,
			      stream_has_flow(stream) ? backends[stream->kind] : &counting_backend,
			      stream, unit.first, unit.end);
}
