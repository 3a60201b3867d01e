/* CoreSight formatter frames: 16 bytes that hold up to 15 bytes of several sources' trace. */
#pragma once

#include "decoder/input/stream.h"

enum {
	FRAME_SIZE = 16,
	FRAME_DATA = 15
};

/* Bytes of one trace id that lie together in `data`. */
struct frame_piece {
	uint16_t start, end;
	uint16_t next; /* of the same id, or 0 */
	uint8_t id;
};

/* Up to one block of frames, unpacked. */
struct unpacked {
	struct id_set ids;
	uint8_t last_id;
	bool at_barrier;    /* it ends with one: trace was lost, and the id is forgotten */
	uint32_t size;      /* of the frames that were used, the barrier included */
	uint32_t data_size; /* of its pieces, but for padding and reserved ids */
	uint16_t first_piece[ID_COUNT];
	uint16_t piece_count;
	/* Each frame has 15 bytes here. Its id bytes are in no piece. */
	uint8_t data[BLOCK_SIZE / FRAME_SIZE * FRAME_DATA + 2 * FRAME_SIZE];
	struct frame_piece pieces[BLOCK_SIZE / 2 + 2]; /* in order, from index 1 */
};

/* Unpack up to the first barrier. @id is in force at the start. A cut last frame is dropped. */
void frames_unpack(struct unpacked *unpacked, const uint8_t *frames, size_t size, uint8_t id);

/* The id in force after @frames, or -1 if they do not change it. */
int frames_last_id(const uint8_t *frames, size_t size);

/* Copy out the bytes of some ids. @out needs 32 bytes to spare. Returns how many there are. */
size_t unpacked_copy(const struct unpacked *unpacked, const struct id_set *ids, uint8_t *out);

/* From the first frame to the byte that unpacked_copy() puts at @index. */
size_t unpacked_offset(const struct unpacked *unpacked, const struct id_set *ids, size_t index);
