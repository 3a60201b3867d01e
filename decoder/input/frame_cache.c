#include "decoder/input/frame_cache.h"

enum {
	ID_IS_KNOWN = 0x80
};

struct frame_cache *frame_cache_create(void)
{
	struct frame_cache *cache = calloc(1, sizeof *cache);

	for (size_t i = 0; cache && i < FRAME_CACHE_SLOTS; i++)
		pthread_mutex_init(&cache->slots[i].lock, NULL);
	return cache;
}

void frame_cache_destroy(struct frame_cache *cache)
{
	for (size_t i = 0; cache && i < FRAME_CACHE_SLOTS; i++) {
		pthread_mutex_destroy(&cache->slots[i].lock);
		free(cache->slots[i].unpacked);
	}
	free(cache);
}

/* The id carries over from frame to frame, so look back for the last change. -1 with errno set. */
static int id_before(const struct track *track, uint32_t block, uint8_t *buffer)
{
	uint32_t first = block;
	int id = -1;

	while (id < 0 && track->blocks.items[first].offset) {
		uint8_t known = track->summaries[--first].id_after;

		if (known)
			id = known & ~ID_IS_KNOWN;
		else if (block_read(track, first, buffer, NULL))
			id = frames_last_id(buffer, track->blocks.items[first].size);
		else
			return -1;
	}
	if (id < 0 || id == ID_NOT_YET_KNOWN)
		id = track->first_id;
	for (; first < block; first++)
		track->summaries[first].id_after = (uint8_t)(id | ID_IS_KNOWN);
	return id;
}

/* Of all parts of a block, whose first is left in @unpacked. */
static uint32_t count_data(struct unpacked *unpacked, const uint8_t *frames, size_t size,
			   uint8_t id)
{
	uint32_t later = 0;

	for (size_t at = unpacked->size; at < size; at += unpacked->size) {
		frames_unpack(unpacked, frames + at, size - at, ID_NOT_YET_KNOWN);
		later += unpacked->data_size;
	}
	frames_unpack(unpacked, frames, size, id);
	return unpacked->data_size + later;
}

static bool fill(struct frame_slot *slot, const struct track *track, struct block_part part)
{
	uint8_t frames[BLOCK_SIZE];
	int id = part.from ? track->first_id : id_before(track, part.block, frames);
	struct block_summary *summary = &track->summaries[part.block];

	if (!slot->unpacked)
		slot->unpacked = malloc(sizeof *slot->unpacked);
	if (id < 0 || !slot->unpacked || !block_read(track, part.block, frames, NULL))
		return false;

	size_t size = track->blocks.items[part.block].size;

	frames_unpack(slot->unpacked, frames + part.from, size - part.from, (uint8_t)id);
	if (!part.from)
		summary->data_size = slot->unpacked->at_barrier
					     ? count_data(slot->unpacked, frames, size, (uint8_t)id)
					     : slot->unpacked->data_size;
	slot->track = track;
	slot->block = part.block;
	slot->from = part.from;
	if (slot->unpacked->at_barrier)
		return true;
	summary->id_after = slot->unpacked->last_id | ID_IS_KNOWN;
	if (!part.from) {
		summary->ids[0] = slot->unpacked->ids.words[0];
		summary->ids[1] = slot->unpacked->ids.words[1];
		summary->has_ids = true;
	}
	return true;
}

/* The part, unpacked and locked; or NULL with errno set. */
static struct frame_slot *acquire(struct frame_cache *cache, const struct track *track,
				  struct block_part part)
{
	size_t index = part.block + (hash_mix((uintptr_t)track + part.from) >> 32);
	struct frame_slot *slot = &cache->slots[index % FRAME_CACHE_SLOTS];

	pthread_mutex_lock(&slot->lock);
	if ((slot->track == track && slot->block == part.block && slot->from == part.from) ||
	    fill(slot, track, part))
		return slot;
	pthread_mutex_unlock(&slot->lock);
	return NULL;
}

bool frame_cache_read(struct frame_cache *cache, const struct stream *stream,
		      struct block_part part, uint8_t *out, struct part_content *content)
{
	const struct block_summary *summary = &stream->track->summaries[part.block];

	*content = (struct part_content){ 0 };
	if (summary->has_ids && !(summary->ids[0] & stream->ids.words[0]) &&
	    !(summary->ids[1] & stream->ids.words[1]))
		return true;

	struct frame_slot *slot = acquire(cache, stream->track, part);

	if (!slot)
		return false;
	content->size = unpacked_copy(slot->unpacked, &stream->ids, out);
	if (slot->unpacked->at_barrier)
		content->barrier_end = part.from + slot->unpacked->size;
	pthread_mutex_unlock(&slot->lock);
	return true;
}

size_t frame_cache_offset(struct frame_cache *cache, const struct stream *stream,
			  struct block_part part, size_t index)
{
	struct frame_slot *slot = acquire(cache, stream->track, part);

	if (!slot)
		return part.from;

	size_t offset = unpacked_offset(slot->unpacked, &stream->ids, index);

	pthread_mutex_unlock(&slot->lock);
	return part.from + offset;
}
