/*
 * The streams of one sink read the same blocks at about the same time. This cache unpacks a block
 * once for all of them, and remembers which ids each block holds, so that an idle source skips it.
 */
#pragma once

#include "decoder/input/frames.h"

#include <pthread.h>
#include <stdatomic.h>

struct block_summary {
	_Atomic uint8_t id_after; /* with its top bit set once it is known */
	atomic_bool has_ids;
	_Atomic uint32_t data_size; /* of the sources, once the block has been read */
	_Atomic uint64_t ids[2];
};

enum {
	FRAME_CACHE_SLOTS = 256
};

struct frame_slot {
	pthread_mutex_t lock;
	const struct track *track;
	uint32_t block, from;
	struct unpacked *unpacked;
};

struct frame_cache {
	struct frame_slot slots[FRAME_CACHE_SLOTS];
};

struct frame_cache *frame_cache_create(void);
void frame_cache_destroy(struct frame_cache *cache);

struct part_content {
	size_t size;
	uint32_t barrier_end; /* the offset in the block after the barrier that ends it, or 0 */
};

/* @out needs BLOCK_SIZE bytes. False with errno set. */
bool frame_cache_read(struct frame_cache *cache, const struct stream *stream,
		      struct block_part part, uint8_t *out, struct part_content *content);

/* Where in its block the stream's byte @index of the part lies. */
size_t frame_cache_offset(struct frame_cache *cache, const struct stream *stream,
			  struct block_part part, size_t index);
