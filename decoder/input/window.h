/*
 * A sliding view of one stream's bytes. It shows one *sequence* at a time: bytes that continue each
 * other, up to the next loss, barrier or fragment that stands alone. A *position* counts the bytes
 * that this window has shown.
 */
#pragma once

#include "decoder/input/frame_cache.h"

enum {
	WINDOW_LOOKAHEAD = 2048, /* this much follows `limit`, unless the sequence ends first */
	WINDOW_LOOKBEHIND = 32,
	WINDOW_PADDING = 64, /* zeros after `end`, so that a wide load needs no check */
};

/* Where a part of a block begins. */
struct part_start {
	uint64_t position;
	struct block_part part;
};

struct window {
	const uint8_t *at;
	const uint8_t *limit; /* read no packet that starts here or later: call window_advance() */
	const uint8_t *end;
	uint64_t unit_end; /* the position where the next unit's blocks begin, once it is loaded */
	uint64_t sync;     /* the position of the last sync point, or UINT64_MAX */
	bool sequence_is_loaded;

	const struct stream *stream;
	struct frame_cache *frames;
	struct block_part next;
	uint32_t end_block;
	bool at_sequence_start;
	uint8_t *buffer;
	size_t capacity;
	uint64_t base; /* the position of buffer[0] */
	VEC(struct part_start) parts;
	size_t next_part;
	struct read_ahead ahead;
	int error; /* an errno value; the window then shows no more */
};

void window_init(struct window *window, const struct stream *stream, struct frame_cache *frames,
		 uint32_t first_block, uint32_t end_block);
void window_deinit(struct window *window);

static inline uint64_t window_position(const struct window *window, const uint8_t *byte)
{
	return window->base + (uint64_t)(byte - window->buffer);
}

static inline void window_seek(struct window *window, const uint8_t *byte)
{
	assert(byte >= window->buffer && byte <= window->end);
	window->at = byte;
}

static inline void window_skip(struct window *window, size_t size)
{
	window_seek(window, window->at + size);
}

/* Bring the limit to within @size bytes. */
static inline void window_limit(struct window *window, size_t size)
{
	window->limit = MIN(window->limit, window->at + size);
}

/* A sync point is at @position: keep the bytes from there on, while they are not too many. */
static inline void window_keep_sync(struct window *window, uint64_t position)
{
	window->sync = position;
}

/* Go back up to @size bytes, but stay past the last sync point. */
static inline void window_step_back(struct window *window, size_t size)
{
	window_seek(window,
		    window->at - MIN(window_position(window, window->at) - window->sync - 1, size));
}

/* NULL if that byte is no longer kept. */
static inline const uint8_t *window_byte(const struct window *window, uint64_t position)
{
	return position >= window->base ? window->buffer + (position - window->base) : NULL;
}

/* The end of the bytes that a look ahead from @byte may use. It depends on the stream alone. */
static inline const uint8_t *window_horizon(const struct window *window, const uint8_t *byte)
{
	return byte + MIN(window->end - byte, WINDOW_LOOKAHEAD - WINDOW_PADDING);
}

/* Load one more part of the sequence. Bytes may move. False if there is none. */
bool window_extend(struct window *window);

/*
 * Load more if needed, and move `limit`. Returns each fragment as `at` reaches it; call again
 * until NULL. `at` is then below `limit`, or the sequence is over. If @stays_in_unit, so is a
 * sequence that has no more bytes in this unit.
 */
const struct fragment *window_advance(struct window *window, bool stays_in_unit);

enum sequence_start {
	SEQUENCE_NONE,
	SEQUENCE_AT_FRAGMENT,
	SEQUENCE_AT_BARRIER
};

/* Leave a sequence that is over for the next one of this unit. */
enum sequence_start window_next_sequence(struct window *window);

/* For an open track: its first @blocks are gone; or no block follows. */
void window_renumber(struct window *window, uint32_t blocks);
void window_close(struct window *window);

/* Where the byte at @position lies: its block, and its offset in that. */
uint32_t window_locate(const struct window *window, uint64_t position, uint64_t *offset);
