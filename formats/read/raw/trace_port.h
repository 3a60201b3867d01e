/*
 * A trace port puts syncs between and inside the formatter's frames, and a probe starts at any
 * byte. Decoders read whole frames by file offset, so those are copied to a temporary file.
 */
#pragma once

#include "decoder/capture/capture.h"

enum port_wrapping {
	PORT_PLAIN,
	PORT_DSTREAM, /* a DSTREAM probe's blocks, each with a footer */
};

/* If @ring, which has one record, is from a port, replace its payloads with their frames. */
bool keep_only_frames(struct capture *capture, struct ring *ring, enum port_wrapping wrapping,
		      struct auxflow_error *error);
