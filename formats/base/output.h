/* Where a sink's buffers go: a file descriptor, through zstd if asked. */
#pragma once

#include "decoder/flow/sink.h"

/* Each buffer becomes a frame of its own, so that the workers compress side by side. */
struct compressor {
	struct ZSTD_CCtx_s *context;
	byte_buffer spare;
};

/* Replace @buffer's content by a zstd frame. */
bool compress_buffer(struct compressor *compressor, byte_buffer *buffer);
void compressor_deinit(struct compressor *compressor);

/* Lets a pipe take a whole buffer at a time. */
void output_prepare(int fd);
bool output_write(int fd, const byte_buffer *buffer, struct auxflow_error *error);
/* Also fails if an earlier write did. */
bool flush_stream(FILE *out, struct auxflow_error *error);
