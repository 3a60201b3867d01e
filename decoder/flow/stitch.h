/* Joins one stream's batches: a gap that spans units is one gap, and time carries over. */
#pragma once

#include "decoder/flow/gaps.h"

struct stitcher {
	struct gap_keeper gaps;
	struct instant last;
	bool has_flow; /* of all that has been let through; nothing later has a lower order */
};

/*
 * Take the stream's next batch, or NULL where the stream ends or units are skipped. The gaps that
 * come before it are appended to @before.
 */
bool stitch(struct stitcher *stitcher, struct batch *batch, struct batch *before);
