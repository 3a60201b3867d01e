/*
 * The trace of a capture, laid out for decoding. A *track* is the bytes of one ring, CPU or sink in
 * the order they were made, with each loss at its place. A *stream* is one source's share of a
 * track: all of it, or one trace id of formatter frames. Tracks are cut into *blocks*, which are
 * read one at a time, and any range of blocks is a *unit* that can be decoded alone.
 */
#pragma once

#include "decoder/capture/capture.h"

enum {
	BLOCK_SIZE = 16 << 10
};

/* Bytes that lie together in a file, or in memory. */
struct extent {
	int fd;
	const uint8_t *bytes; /* if not NULL: those from the offset `forgotten` on */
	uint64_t forgotten;
	uint64_t file_offset, size;
	uint64_t ring_offset;
	const struct payload *payload;
};

enum gap_origin {
	GAP_DECODED,  /* the decoder ran into it */
	GAP_RECORDED, /* a flag or record reports it. Each is listed, even next to another */
	GAP_IMPLIED,  /* any loss leaves such traces, so a gap beside it explains it */
};

/* The trace that one AUX record names, or a loss, which has no bytes. */
struct fragment {
	uint64_t from, until;          /* it was made between these moments */
	uint64_t file_offset;          /* of its first byte, or of what reports the loss */
	uint64_t reference;            /* PT: a TSC value from shortly after */
	uint32_t extent, extent_count; /* which follow each other in the ring */
	uint64_t skip, size;
	uint64_t order;
	uint32_t number;
	int32_t cpu, tid;     /* unknown where the bytes may be from several */
	bool one_thread;      /* its ring is that thread's */
	bool starts_sequence; /* decoders start anew here */
	bool is_snapshot;     /* what came before it was overwritten */
	bool is_loss;
	bool is_dated;   /* a loss that no trace dates: its time is `until` */
	bool any_thread; /* the loss may have hit later threads on the CPU too */
	enum gap_origin origin;
	enum auxflow_cause cause;
	uint32_t first_note, end_note; /* in the track's `notes` */
};

/* Trace ids in formatter frames. */
enum {
	FIRST_RESERVED_ID = 0x70,
	ID_FLUSH = 0x7b,
	ID_TRIGGER = 0x7d,
	ID_NOT_YET_KNOWN = 0x7f,
	ID_COUNT = 0x80,
};

/* Else it is padding, or the formatter's own mark. Any other reserved id is trace gone astray. */
static inline bool id_has_data(unsigned id)
{
	return id && id != ID_FLUSH && id != ID_TRIGGER;
}

struct id_set {
	uint64_t words[2];
};

static inline void id_set_add(struct id_set *set, unsigned id)
{
	set->words[id / 64] |= UINT64_C(1) << id % 64;
}

static inline bool id_set_has(const struct id_set *set, unsigned id)
{
	return set->words[id / 64] >> id % 64 & 1;
}

/* The lowest id of @set from @id on, or ID_COUNT. */
static inline unsigned next_id(const struct id_set *set, unsigned id)
{
	for (; id < ID_COUNT; id = (id | 63) + 1)
		if (set->words[id / 64] >> id % 64)
			return id + (unsigned)__builtin_ctzll(set->words[id / 64] >> id % 64);
	return ID_COUNT;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `id` is a name to declare */
#define for_each_id(id, set) for (unsigned id = 0; (id = next_id(set, id)) < ID_COUNT; id++)

struct block {
	uint64_t offset; /* in its fragment */
	uint32_t fragment;
	uint32_t size;
};

/* A note that has no time in the trace, and so is shown before the fragment that followed it. */
struct track_note {
	uint32_t index;
	const struct stream *stream;
};

struct track {
	bool has_frames;
	uint8_t first_id; /* in force until the frames name one: its only source's, or
			     ID_NOT_YET_KNOWN */
	bool is_open;     /* more blocks may come; see feed/live_stream.h */
	unsigned flow_streams;
	const struct extent *extents;
	VEC(struct fragment) fragments;
	VEC(struct block) blocks; /* at least one for each fragment */
	VEC(struct track_note) notes;
	struct block_summary *summaries; /* for frames: one for each block, learned while reading */
};

enum stream_kind {
	STREAM_PT,
	STREAM_ETM4,
	STREAM_ETM3, /* and PTM */
	STREAM_BTS,
	STREAM_SPE,
	/* These are only counted. */
	STREAM_NO_INSTRUCTIONS,
	STREAM_UNKNOWN_IDS,
	STREAM_BEFORE_FIRST_ID,
};

struct stream {
	enum stream_kind kind;
	const struct track *track;
	struct id_set ids;
	int32_t cpu;
	const struct etm_setup *etm;
};

static inline bool stream_has_flow(const struct stream *stream)
{
	return stream->kind < STREAM_NO_INSTRUCTIONS;
}

static inline const struct fragment *block_fragment(const struct track *track, uint32_t block)
{
	return &track->fragments.items[track->blocks.items[block].fragment];
}

/* Grows through the capture with the time at which the bytes were made, as far as it is known. */
static inline uint64_t block_order(const struct track *track, uint32_t block)
{
	return block_fragment(track, block)->order + track->blocks.items[block].offset;
}

/* A byte of a stream. Every unit that reads it finds the same. */
struct stream_position {
	uint32_t block, offset;
};

static inline uint64_t position_key(struct stream_position position)
{
	return (uint64_t)position.block << 32 | position.offset;
}

/* A block, from its start or from a barrier in it, up to its end or the next barrier. */
struct block_part {
	uint32_t block, from;
};

/* Why trace is missing just before @part, if a sequence starts there. */
enum auxflow_cause track_cause_before(const struct track *track, struct block_part part);

/* For an errno value from reading or laying out trace. Gives false. */
bool fail_reading_trace(struct auxflow_error *error, const struct capture *capture, int cause);

/* What follows a small block in its file. It spares a system call for each of many tiny ones. */
struct read_ahead {
	const struct extent *extent;
	uint64_t offset, size; /* in the extent */
	uint8_t bytes[4096];
};

/* @ahead may be NULL. False with errno set. */
bool block_read(const struct track *track, uint32_t block, uint8_t *buffer,
		struct read_ahead *ahead);
uint64_t block_ring_offset(const struct track *track, uint32_t block, uint64_t offset);
uint64_t block_file_offset(const struct track *track, uint32_t block, uint64_t offset);
