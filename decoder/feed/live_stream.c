#include "decoder/feed/live_stream.h"

#include "decoder/backends/backends.h"

enum {
	MAX_HELD_BYTES = 1 << 20,
};

struct live_stream *live_stream_create(struct live_output *output, const struct stream *like)
{
	struct live_stream *live = calloc(1, sizeof *live);

	if (!live)
		return NULL;
	live->output = output;
	live->setup = output->setup;
	live->setup.streams = &live->stream;
	live->setup.stream_count = 1;
	live->stream = *like;
	live->stream.track = &live->track;
	live->track.extents = &live->extent;
	live->stitcher.gaps = gap_keeper_for(&live->setup.flow);
	return live;
}

void live_stream_destroy(struct live_stream *live)
{
	if (!live)
		return;
	unit_destroy(live->decoder);
	batch_deinit(&live->batch);
	batch_deinit(&live->before);
	vec_free(&live->track.fragments);
	vec_free(&live->track.blocks);
	vec_free(&live->bytes);
	free(live);
}

/* ---- Decoding ---- */

static bool deliver(struct live_output *output, struct batch *batch, struct auxflow_error *error)
{
	struct sink *sink = output->sink;

	output->rendered.count = 0;
	vec_foreach (span, &batch->spans) {
		output->instructions += span->instructions;
		if (span->type == SPAN_GAP)
			output->gaps[batch->gaps.items[span->first].cause]++;
		if (!sink)
			continue;

		struct span_view view;

		view_span(&view, batch, span, NULL);
		if (!sink->render(output->renderer, &view, &output->rendered))
			return fail_memory(error);
	}
	batch_clear(batch);
	return !sink || !output->rendered.count || sink->emit(sink, &output->rendered, error);
}

/* With no @batch, the stream ends. */
static bool pass_on(struct live_stream *live, struct batch *batch, struct auxflow_error *error)
{
	return (stitch(&live->stitcher, batch, &live->before) || fail_memory(error)) &&
	       deliver(live->output, &live->before, error) &&
	       (!batch || deliver(live->output, batch, error));
}

/* Until the unit has loaded @ready_blocks, or with UINT32_MAX to the end. */
static bool decode(struct live_stream *live, uint32_t ready_blocks, struct auxflow_error *error)
{
	live->extent.bytes = live->bytes.items;
	live->track.is_open = ready_blocks != UINT32_MAX;
	if (!live->decoder)
		live->decoder = start_unit(&live->setup, &live->stream,
					   (struct unit_range){ 0, UINT32_MAX });
	if (!live->decoder)
		return fail_memory(error);
	unit_allow(live->decoder, ready_blocks);
	for (bool is_finished = true; is_finished && live->decoder->state != UNIT_DONE;) {
		is_finished = unit_decode(live->decoder, live->output->worker, &live->batch);
		if (unit_failed(live->decoder, error) ||
		    (is_finished && !pass_on(live, &live->batch, error)))
			return false;
	}
	return true;
}

/* ---- The open track ---- */

static const uint8_t *byte_at(const struct live_stream *live, uint64_t offset)
{
	return live->bytes.items + (offset - live->extent.forgotten);
}

static uint64_t block_start(const struct track *track, uint32_t block)
{
	return block_fragment(track, block)->skip + track->blocks.items[block].offset;
}

static uint64_t loaded_until(const struct live_stream *live)
{
	uint32_t next = live->decoder ? live->decoder->window.next.block : 0;

	return next < live->track.blocks.count ? block_start(&live->track, next)
					       : live->extent.size;
}

/* How many blocks the unit can load without running dry, or 0 to hold them all back. */
static uint32_t count_ready_blocks(const struct live_stream *live)
{
	const struct backend *backend = backend_of(&live->stream);
	const uint64_t margin = WINDOW_LOOKAHEAD + WINDOW_PADDING;
	uint64_t end = live->extent.size, held = end - loaded_until(live);
	uint32_t ready = (uint32_t)live->track.blocks.count;

	if (held <= margin)
		return 0;
	while (end - block_start(&live->track, ready - 1) <= margin)
		ready--;
	if (!backend->find_library_sync || held >= MAX_HELD_BYTES)
		return ready;
	/* The library may have to take over anywhere. */
	return (live->decoder || held >= backend->head_size) &&
			       backend->find_library_sync(
				       byte_at(live, block_start(&live->track, ready - 1)),
				       byte_at(live, end - margin))
		       ? ready
		       : 0;
}

static void forget_bytes_before(struct live_stream *live, uint64_t offset)
{
	if (offset > live->extent.forgotten)
		vec_drop_first(&live->bytes, offset - live->extent.forgotten);
	live->extent.forgotten = offset;
}

static bool close_block(struct live_stream *live, struct auxflow_error *error)
{
	const struct backend *backend = backend_of(&live->stream);
	uint32_t ready = count_ready_blocks(live);

	live->has_open_block = false;
	if (!ready)
		return true;
	if (!decode(live, ready, error))
		return false;
	if (backend->read_head && !live->output->worker->backend_memory) {
		if (live->bytes.count < MAX_HELD_BYTES)
			return true;
		backend->read_head(live->decoder);
	}
	if (live->decoder->window.parts.count) {
		forget_bytes_before(live, loaded_until(live));
		unit_drop_loaded(live->decoder, &live->track);
	}
	return true;
}

static bool add_block(struct live_stream *live)
{
	struct track *track = &live->track;

	return vec_push(&track->blocks,
			(struct block){ .offset = vec_last(&track->fragments)->size,
					.fragment = (uint32_t)track->fragments.count - 1 });
}

static bool add_fragment(struct live_stream *live, struct fragment fragment)
{
	fragment.starts_sequence |= !live->track.fragments.count;
	fragment.skip = fragment.file_offset = live->extent.size;
	fragment.extent_count = 1;
	fragment.cpu = live->stream.cpu;
	fragment.tid = AUXFLOW_UNKNOWN;
	return vec_push(&live->track.fragments, fragment) && add_block(live);
}

static bool open_block(struct live_stream *live)
{
	const struct track *track = &live->track;

	live->has_open_block = true;
	return track->fragments.count && !vec_last(&track->fragments)->is_loss
		       ? add_block(live)
		       : add_fragment(live, (struct fragment){ 0 });
}

bool live_stream_add(struct live_stream *live, const uint8_t *bytes, size_t size,
		     struct auxflow_error *error)
{
	for (size_t part; size; bytes += part, size -= part) {
		if (!live->has_open_block && !open_block(live))
			return fail_memory(error);

		struct block *block = vec_last(&live->track.blocks);

		part = MIN(size, BLOCK_SIZE - block->size);
		if (!vec_reserve(&live->bytes, part))
			return fail_memory(error);
		memcpy(live->bytes.items + live->bytes.count, bytes, part);
		live->bytes.count += part;
		live->extent.size += part;
		vec_last(&live->track.fragments)->size += part;
		block->size += (uint32_t)part;
		if (block->size == BLOCK_SIZE && !close_block(live, error))
			return false;
	}
	return true;
}

bool live_stream_lose(struct live_stream *live, const struct fragment *loss,
		      struct auxflow_error *error)
{
	if (loss->starts_sequence)
		return (add_fragment(live, *loss) || fail_memory(error)) &&
		       live_stream_break(live, error);
	return (!live->has_open_block || close_block(live, error)) &&
	       (add_fragment(live, *loss) || fail_memory(error));
}

bool live_stream_break(struct live_stream *live, struct auxflow_error *error)
{
	if (live->track.blocks.count && !decode(live, UINT32_MAX, error))
		return false;
	unit_destroy(live->decoder);
	live->decoder = NULL;
	live->has_open_block = false;
	live->track.blocks.count = live->track.fragments.count = 0;
	forget_bytes_before(live, live->extent.size);
	return true;
}

bool live_stream_end(struct live_stream *live, struct auxflow_error *error)
{
	if (!live_stream_break(live, error) || !pass_on(live, NULL, error))
		return false;
	live->extent = (struct extent){ 0 };
	live->stitcher.last = (struct instant){ 0 };
	return true;
}
