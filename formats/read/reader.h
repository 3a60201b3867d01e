/* The way in to the readers: tells what kind of capture a path is, and reads or lists it. */
#pragma once

#include "decoder/capture/capture.h"

/*
 * Read a perf.data file or directory, an OpenCSD snapshot directory, an archive of one, or "-" for
 * standard input. With @input it can be a bare buffer. @capture starts all zero, and needs
 * capture_deinit() after a failure too.
 */
bool read_input(struct capture *capture, const char *path, const struct auxflow_input *input,
		struct auxflow_error *error);

/* Neither waits for a FIFO. They read a few bytes, but the first searches a tar file. */
bool looks_like_capture(const char *path);
bool looks_like_archive(const char *path);

/* Lists the packets of @payload. To stop the dump it returns false, having set the error. */
typedef bool payload_dumper(void *context, const struct ring *ring, const struct payload *payload,
			    FILE *out);

/*
 * List the records, or a snapshot's devices and buffers, with @dump_payload after each that holds
 * trace. Once ferror(@out) it fails with AUXFLOW_ERROR_WRITE, or _STOPPED for a closed pipe.
 */
bool dump_container(const struct capture *capture, payload_dumper *dump_payload, void *context,
		    FILE *out, struct auxflow_error *error);
