/* The backend for ETMv3 and PTM, which OpenCSD alone reads. No sequence is cut into units. */
#include "decoder/backends/backends.h"
#include "decoder/backends/coresight/opencsd_engine.h"
#include "decoder/backends/coresight/packet.h"

enum {
	BYTES_IN_TURN = 128
};

struct etm3_decoder {
	struct opencsd_engine *library;
	bool has_synced;
};

static void enter_thread(struct unit_decoder *unit, int32_t tid)
{
	unit_set_thread(unit, tid == AUXFLOW_UNKNOWN ? unit->fragment->tid : tid);
}

static void start_sequence(struct unit_decoder *unit)
{
	((struct etm3_decoder *)unit->backend_state)->has_synced = false;
}

static void seek_sync(struct unit_decoder *unit, struct etm3_decoder *decoder)
{
	static const uint8_t sync[] = { 0, 0, 0, 0, 0, 0x80 };
	struct window *window = &unit->window;
	const uint8_t *end = MIN(window->limit + sizeof sync - 1, window->end);
	const uint8_t *found = memmem(window->at, (size_t)(end - window->at), sync, sizeof sync);

	decoder->has_synced = found && unit_owns_bytes(unit);
	unit_skip(unit, decoder->has_synced ? found : window->limit, ETM_IGNORE);
	if (!decoder->has_synced)
		return;
	decoder->library = opencsd_create(&(struct opencsd_client){ unit, enter_thread, false });
	if (!decoder->library) {
		unit_gap(unit, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED);
		return;
	}
	enter_thread(unit, AUXFLOW_UNKNOWN);
	unit_charge(unit, CHARGE_LIBRARY);
}

static void decode(struct unit_decoder *unit)
{
	struct etm3_decoder *decoder = (struct etm3_decoder *)unit->backend_state;
	struct window *window = &unit->window;
	size_t size = MIN((size_t)(window->limit - window->at), BYTES_IN_TURN);

	if (!decoder->has_synced) {
		seek_sync(unit, decoder);
		return;
	}
	if (decoder->library)
		opencsd_feed(decoder->library, unit_position(unit), window->at, size);
	window_skip(window, size);
}

static void deinit(struct unit_decoder *unit)
{
	struct etm3_decoder *decoder = (struct etm3_decoder *)unit->backend_state;

	opencsd_destroy(decoder->library);
	decoder->library = NULL;
}

static void catch_up(struct unit_decoder *unit)
{
	struct etm3_decoder *decoder = (struct etm3_decoder *)unit->backend_state;

	if (decoder->library)
		opencsd_flush(decoder->library);
}

static void end_sequence(struct unit_decoder *unit)
{
	struct etm3_decoder *decoder = (struct etm3_decoder *)unit->backend_state;

	if (decoder->library)
		opencsd_finish(decoder->library);
	deinit(unit);
}

const struct backend etm3_backend = { .state_size = sizeof(struct etm3_decoder),
				      .start_sequence = start_sequence,
				      .decode = decode,
				      .catch_up = catch_up,
				      .end_sequence = end_sequence,
				      .deinit = deinit };
