#include "decoder/coresight/etm3.h"

#include "decoder/coresight/opencsd_engine.h"

enum {
	BYTES_IN_TURN = 128
};

struct etm3_decoder {
	struct opencsd_engine *library;
	bool has_synced;
};

static void enter_thread(struct segment *segment, int32_t tid)
{
	segment_set_thread(segment, tid == AUXFLOW_UNKNOWN ? segment->fragment->tid : tid);
}

static void start_run(struct segment *segment)
{
	((struct etm3_decoder *)segment->state)->has_synced = false;
}

static void seek_sync(struct segment *segment, struct etm3_decoder *decoder)
{
	static const uint8_t sync[] = { 0, 0, 0, 0, 0, 0x80 };
	struct window *window = &segment->window;
	const uint8_t *end = MIN(window->limit + sizeof sync - 1, window->end);
	const uint8_t *found = memmem(window->at, (size_t)(end - window->at), sync, sizeof sync);

	decoder->has_synced = found && segment->owning;
	segment_skip(segment, decoder->has_synced ? found : window->limit);
	if (!decoder->has_synced)
		return;
	decoder->library = opencsd_create(&(struct opencsd_client){ segment, enter_thread, false });
	if (!decoder->library) {
		segment_gap(segment, AUXFLOW_CAUSE_UNSUPPORTED, GAP_DECODED);
		return;
	}
	enter_thread(segment, AUXFLOW_UNKNOWN);
	segment_charge(segment, CHARGE_LIBRARY);
}

static void decode(struct segment *segment)
{
	struct etm3_decoder *decoder = (struct etm3_decoder *)segment->state;
	struct window *window = &segment->window;
	size_t size = MIN((size_t)(window->limit - window->at), BYTES_IN_TURN);

	if (!decoder->has_synced) {
		seek_sync(segment, decoder);
		return;
	}
	if (decoder->library)
		opencsd_feed(decoder->library, segment_position(segment), window->at, size);
	window->at += size;
}

static void deinit(struct segment *segment)
{
	struct etm3_decoder *decoder = (struct etm3_decoder *)segment->state;

	opencsd_destroy(decoder->library);
	decoder->library = NULL;
}

static void catch_up(struct segment *segment)
{
	struct etm3_decoder *decoder = (struct etm3_decoder *)segment->state;

	if (decoder->library)
		opencsd_flush(decoder->library);
}

static void end_run(struct segment *segment)
{
	struct etm3_decoder *decoder = (struct etm3_decoder *)segment->state;

	if (decoder->library)
		opencsd_finish(decoder->library);
	deinit(segment);
}

const struct backend etm3_backend = { .state_size = sizeof(struct etm3_decoder),
				      .start_run = start_run,
				      .decode = decode,
				      .catch_up = catch_up,
				      .end_run = end_run,
				      .deinit = deinit };
