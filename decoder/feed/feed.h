/* The split for trace that arrives in pieces: from AUX flags and frames to live streams. */
#pragma once

#include "decoder/feed/live_stream.h"
#include "decoder/input/frames.h"
#include "decoder/split/loss.h"

struct feed {
	/* The caller fills in these, and the rest with zero. */
	const struct driver *driver;
	struct etm_setup etm;
	struct id_set named_ids; /* if there are none, every id in the frames is a source */

	struct auxflow_options no_filters;
	struct live_output output;
	/* By trace id. Number 0 takes the trace without frames, or the ids that were not named. */
	struct live_stream *streams[FIRST_RESERVED_ID];
	struct id_set active; /* those that take part in this buffer */

	struct aux_record record; /* the present one: its flags, and the size of its first piece */
	bool has_bytes;           /* in this buffer */
	struct fragment loss;     /* the latest, for a source that shows up afterwards */

	VEC(uint8_t) frames; /* up to a block */
	uint8_t frame_id;
	struct id_set seen_ids;  /* in this buffer */
	bool has_nameless_bytes; /* that no source could be given */
	struct unpacked *unpacked;
};

/* With no @sink the flow is counted. */
bool feed_init(struct feed *feed, const struct history *history, struct sink *sink);
void feed_deinit(struct feed *feed);

bool feed_bytes(struct feed *feed, const uint8_t *bytes, size_t size, struct auxflow_error *error);
bool feed_aux(struct feed *feed, uint64_t flags, struct auxflow_error *error);
/* Decode all so far, and forget where addresses lead. */
bool feed_drain(struct feed *feed, struct auxflow_error *error);
/* What the buffer held is left in `output`. */
bool feed_end(struct feed *feed, struct auxflow_error *error);
