/* The frame unpacker against one that goes byte by byte. The unit test and a fuzzer share it. */
#pragma once

#include "decoder/input/frames.h"

struct plain_frames {
	struct {
		uint8_t value, id;
		uint16_t offset;
	} bytes[BLOCK_SIZE];
	size_t count, size;
	uint8_t id;
	bool at_barrier;
};

static void plain_add(struct plain_frames *plain, unsigned value, size_t offset)
{
	plain->bytes[plain->count].value = (uint8_t)value;
	plain->bytes[plain->count].id = plain->id;
	plain->bytes[plain->count++].offset = (uint16_t)offset;
}

static void plain_unpack_frame(struct plain_frames *plain, const uint8_t *frame)
{
	for (size_t i = 0; i < FRAME_DATA; i += 2) {
		unsigned flag = frame[FRAME_DATA] >> i / 2 & 1;
		bool is_id = frame[i] & 1;

		if (!is_id)
			plain_add(plain, frame[i] | flag, plain->size + i);
		else if (!flag)
			plain->id = frame[i] >> 1;
		/* A byte that delays an id is located by that id. */
		if (i + 1 < FRAME_DATA)
			plain_add(plain, frame[i + 1], plain->size + i + !(is_id && flag));
		if (is_id)
			plain->id = frame[i] >> 1;
	}
}

static void plain_unpack(struct plain_frames *plain, const uint8_t *frames, size_t size, uint8_t id)
{
	static const char barrier[] =
		"\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f\xff\xff\xff\x7f";

	plain->count = plain->size = 0;
	plain->id = id;
	plain->at_barrier = false;
	for (; !plain->at_barrier && plain->size + FRAME_SIZE <= size; plain->size += FRAME_SIZE) {
		plain->at_barrier = !memcmp(frames + plain->size, barrier, FRAME_SIZE);
		if (!plain->at_barrier)
			plain_unpack_frame(plain, frames + plain->size);
	}
}

static bool same_bytes(const struct plain_frames *plain, const struct unpacked *unpacked,
		       const struct id_set *ids)
{
	static uint8_t copy[BLOCK_SIZE + 2 * FRAME_SIZE];
	size_t count = unpacked_copy(unpacked, ids, copy), next = 0;

	for (size_t i = 0; i < plain->count; i++) {
		if (!id_set_has(ids, plain->bytes[i].id))
			continue;
		if (next == count || copy[next] != plain->bytes[i].value ||
		    (next % 61 == 0 &&
		     unpacked_offset(unpacked, ids, next) != plain->bytes[i].offset))
			return false;
		next++;
	}
	return next == count;
}

/* @size is at most BLOCK_SIZE. */
static bool frames_unpack_plainly(const uint8_t *frames, size_t size, uint8_t id)
{
	static struct plain_frames plain;
	static struct unpacked unpacked;

	plain_unpack(&plain, frames, size, id);
	frames_unpack(&unpacked, frames, size, id);
	if (unpacked.at_barrier != plain.at_barrier ||
	    (plain.at_barrier ? unpacked.size != plain.size
			      : plain.id < FIRST_RESERVED_ID && unpacked.last_id != plain.id))
		return false;
	for (unsigned each = 1; each < FIRST_RESERVED_ID; each++) {
		struct id_set one = { 0 };

		id_set_add(&one, each);
		if (!same_bytes(&plain, &unpacked, &one))
			return false;
	}
	return true;
}
