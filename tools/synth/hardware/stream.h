/*
 * The bytes of one trace unit on their way to the file, and the account of what they prove.
 *
 * The encoder appends packets and marks. The driver takes bytes from the front, and says whether
 * they are kept or lost. An instruction counts as kept if the file has every byte from a sync point
 * before it to the end of the packet that proves that it ran.
 */
#pragma once

#include "common/bytes.h"

struct loss {
	const char *cause;
	uint32_t cpu, tid;
	uint64_t time;
	uint64_t bytes;
	uint64_t instructions;
};

enum mark_kind {
	MARK_PROOF, /* the last byte of a packet that proves the instructions */
	MARK_SYNC,  /* the first byte of a sync point that follows them */
	MARK_SKIP,  /* the last byte of a packet that says that they were not traced */
};

struct mark {
	uint64_t position;
	uint64_t instructions; /* counted from the start of the stream */
	enum mark_kind kind;
	struct loss *loss; /* of MARK_SKIP */
};

struct instruction_range {
	uint64_t begin, end;
};

struct stream {
	struct bytes pending;
	uint64_t taken; /* the position of the first pending byte */
	VEC(struct mark) marks;
	uint64_t last_sync;    /* the positions where the newest sync point */
	uint64_t last_address; /* and the newest Arm address packet of several bytes start */

	uint64_t executed;      /* instructions so far */
	uint64_t settled;       /* how many of them are known to be kept or lost */
	struct loss *open_loss; /* what a decoder has not yet recovered from */
	struct loss *unusable;  /* while it is set, what the packets prove is lost to it */
	VEC(struct instruction_range) lost;
};

static inline uint64_t stream_position(const struct stream *stream)
{
	return stream->taken + stream->pending.size;
}

/* Call after the packet. */
static inline void stream_mark_proof(struct stream *stream, uint64_t instructions)
{
	vec_push(&stream->marks,
		 (struct mark){ stream_position(stream) - 1, instructions,
				stream->unusable ? MARK_SKIP : MARK_PROOF, stream->unusable });
}

/* Call before the packet. */
void stream_mark_sync(struct stream *stream);
/* Call after the packet. */
void stream_mark_skip(struct stream *stream, struct loss *loss);

/* Removes @size pending bytes. They are lost to @loss, or kept if that is NULL. */
void stream_take(struct stream *stream, size_t size, struct loss *loss);
