/* The CoreSight formatter, which weaves the bytes of several trace units into 16-byte frames. */
#pragma once

#include "common/bytes.h"

enum {
	FRAME_SIZE = 16
};

struct frame_input {
	uint8_t id;
	const uint8_t *data;
	size_t size;
};

/* Uses up the inputs, none of which may be empty, and pads the last frame. */
void put_frames(struct bytes *out, struct frame_input *inputs, size_t count);

/* The kernel's mark of loss, and then a frame that belongs to an id which was lost. */
void put_barrier(struct bytes *out);
