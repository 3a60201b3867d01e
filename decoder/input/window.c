#include "decoder/input/window.h"

#include <errno.h>

enum {
	INITIAL_CAPACITY = 4 * BLOCK_SIZE,
	MAX_KEPT = 1 << 20,
};

void window_init(struct window *window, const struct stream *stream, struct frame_cache *frames,
		 uint32_t first_block, uint32_t end_block)
{
	*window = (struct window){ .unit_end = UINT64_MAX,
				   .sync = UINT64_MAX,
				   .stream = stream,
				   .frames = frames,
				   .next.block = first_block,
				   .end_block = end_block,
				   .at_sequence_start = true,
				   .buffer = malloc(INITIAL_CAPACITY),
				   .capacity = INITIAL_CAPACITY };
	window->at = window->limit = window->end = window->buffer;
	if (!window->buffer)
		window->error = ENOMEM;
}

void window_deinit(struct window *window)
{
	free(window->buffer);
	vec_free(&window->parts);
}

static void drop_parts_before(struct window *window, uint64_t position)
{
	size_t count = vec_count_at_most(&window->parts, position, position);
	size_t dropped = MIN(count ? count - 1 : 0, window->next_part);

	if (!dropped)
		return;
	window->next_part -= dropped;
	vec_drop_first(&window->parts, dropped);
}

static bool make_room(struct window *window)
{
	enum {
		ROOM = BLOCK_SIZE + WINDOW_PADDING
	};
	size_t at = (size_t)(window->at - window->buffer);
	size_t end = (size_t)(window->end - window->buffer);
	size_t dropped = at - MIN(at, WINDOW_LOOKBEHIND);

	if (window->capacity - end >= ROOM)
		return true;
	if (window->sync - window->base < dropped && window->base + at - window->sync <= MAX_KEPT)
		dropped = window->sync - window->base;
	memmove(window->buffer, window->buffer + dropped, end - dropped);
	window->base += dropped;
	drop_parts_before(window, window->base);

	/* Staying at most half full keeps the moves cheap. */
	bool roomy = end - dropped <= window->capacity / 2 ||
		     vec_grow(&window->buffer, &window->capacity, 0, 1);

	window->at = window->limit = window->buffer + (at - dropped);
	window->end = window->buffer + (end - dropped);
	return roomy;
}

static bool starts_fragment(const struct window *window, struct block_part part)
{
	return !part.from && !window->stream->track->blocks.items[part.block].offset;
}

static bool load_part(struct window *window, struct block_part part, struct part_content *content)
{
	const struct track *track = window->stream->track;
	uint8_t *out = window->buffer + (window->end - window->buffer);

	*content = (struct part_content){ .size = track->blocks.items[part.block].size };
	if (content->size &&
	    !(track->has_frames
		      ? frame_cache_read(window->frames, window->stream, part, out, content)
		      : block_read(track, part.block, out, &window->ahead)))
		return false;
	memset(out + content->size, 0, WINDOW_PADDING);
	return true;
}

bool window_extend(struct window *window)
{
	const struct track *track = window->stream->track;
	struct block_part part = window->next;
	uint64_t position = window_position(window, window->end);
	struct part_content content;

	if (part.block >= window->end_block)
		window->unit_end = MIN(window->unit_end, position);
	if (track->is_open && part.block == track->blocks.count)
		return false;
	if (window->error || part.block == track->blocks.count ||
	    (!window->at_sequence_start && starts_fragment(window, part) &&
	     block_fragment(track, part.block)->starts_sequence))
		window->sequence_is_loaded = true;
	if (window->sequence_is_loaded)
		return false;
	if (!make_room(window) || !vec_reserve(&window->parts, 1) ||
	    !load_part(window, part, &content)) {
		window->error = errno;
		window->sequence_is_loaded = true;
		return false;
	}
	if (content.size || window->at_sequence_start || starts_fragment(window, part))
		window->parts.items[window->parts.count++] = (struct part_start){ position, part };
	window->end += content.size;
	window->at_sequence_start = false;
	window->sequence_is_loaded = content.barrier_end;
	window->next =
		(struct block_part){ part.block + !content.barrier_end, content.barrier_end };
	return true;
}

const struct fragment *window_advance(struct window *window, bool stays_in_unit)
{
	while (window->end - window->at <= WINDOW_LOOKAHEAD) {
		if (stays_in_unit && window->next.block >= window->end_block &&
		    window_position(window, window->at) >=
			    MIN(window->unit_end, window_position(window, window->end))) {
			window->at = window->end;
			window->sequence_is_loaded = true;
		}
		if (!window_extend(window))
			break;
	}
	window->limit = window->sequence_is_loaded ? window->end : window->end - WINDOW_LOOKAHEAD;
	for (; window->next_part < window->parts.count; window->next_part++) {
		const struct part_start *start = &window->parts.items[window->next_part];

		if (!starts_fragment(window, start->part))
			continue;
		if (start->position > window_position(window, window->at)) {
			window->limit = MIN(window->limit, window_byte(window, start->position));
			break;
		}
		window->next_part++;
		return block_fragment(window->stream->track, start->part.block);
	}
	return NULL;
}

enum sequence_start window_next_sequence(struct window *window)
{
	if (window->error || window->next.block >= window->end_block)
		return SEQUENCE_NONE;
	window->base = window_position(window, window->end);
	window->at = window->limit = window->end = window->buffer;
	window->sync = UINT64_MAX;
	window->parts.count = window->next_part = 0;
	window->sequence_is_loaded = false;
	window->at_sequence_start = true;
	return window->next.from ? SEQUENCE_AT_BARRIER : SEQUENCE_AT_FRAGMENT;
}

void window_renumber(struct window *window, uint32_t blocks)
{
	vec_foreach (start, &window->parts)
		start->part.block -= blocks;
	window->next.block -= blocks;
}

void window_close(struct window *window)
{
	window->end_block = (uint32_t)window->stream->track->blocks.count;
}

uint32_t window_locate(const struct window *window, uint64_t position, uint64_t *offset)
{
	size_t count = vec_count_at_most(&window->parts, position, position);

	if (!count) {
		*offset = window->next.from;
		return window->next.block;
	}

	const struct part_start *start = &window->parts.items[count - 1];

	*offset = position - start->position;
	if (window->stream->track->has_frames)
		*offset = frame_cache_offset(window->frames, window->stream, start->part, *offset);
	return start->part.block;
}
