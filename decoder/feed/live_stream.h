/*
 * A stream whose bytes arrive over time. They go into an *open* track of one sequence, which one
 * unit follows a little behind its end; what the unit has loaded is dropped. Blocks are cut as in a
 * file and batches do not end where it waits, so the flow does not show how the bytes arrived.
 */
#pragma once

#include "decoder/backends/unit.h"
#include "decoder/flow/sink.h"
#include "decoder/flow/stitch.h"

/* What the streams of one feed share. */
struct live_output {
	struct unit_setup setup;
	struct worker *worker;
	struct sink *sink; /* or NULL */
	void *renderer;
	byte_buffer rendered;
	uint64_t instructions, gaps[AUXFLOW_CAUSE_COUNT];
};

struct live_stream {
	struct live_output *output;
	struct unit_setup setup; /* with this as its only stream */
	struct stream stream;
	struct track track;
	struct extent extent;
	VEC(uint8_t) bytes;
	struct unit_decoder *decoder; /* once there is enough to start */

	bool has_open_block;
	struct batch batch, before;
	struct stitcher stitcher;
};

struct live_stream *live_stream_create(struct live_output *output, const struct stream *like);
void live_stream_destroy(struct live_stream *live);

bool live_stream_add(struct live_stream *live, const uint8_t *bytes, size_t size,
		     struct auxflow_error *error);
/* @loss says by `starts_sequence` whether the bytes around it continue each other. */
bool live_stream_lose(struct live_stream *live, const struct fragment *loss,
		      struct auxflow_error *error);
/* Decode all so far: the next bytes do not continue it. A gap at its end stays open. */
bool live_stream_break(struct live_stream *live, struct auxflow_error *error);
/* The same, and then be as new. */
bool live_stream_end(struct live_stream *live, struct auxflow_error *error);
