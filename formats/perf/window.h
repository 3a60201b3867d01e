/* A moving view of a file. Memory stays small, and trace that is skipped is hardly read. */
#pragma once

#include "decoder/capture/capture.h"

struct window {
	const struct trace_file *file;
	struct auxflow_error *error;
	bool failed; /* and `error` says why */
	uint8_t *bytes;
	uint64_t start;
	size_t size, capacity;
};

bool window_move(struct window *window, uint64_t offset, size_t size);

static inline bool window_holds(const struct window *window, uint64_t offset, size_t size)
{
	return offset >= window->start && offset + size <= window->start + window->size;
}

/* @size bytes, at least 1 and all inside the file, until the next call. NULL on failure. */
static inline const uint8_t *window_get(struct window *window, uint64_t offset, size_t size)
{
	if (!window_holds(window, offset, size) && !window_move(window, offset, size))
		return NULL;
	return window->bytes + (offset - window->start);
}

/* The same without moving the window: bytes outside it are read into @spare. */
const uint8_t *window_peek(struct window *window, uint64_t offset, size_t size, uint8_t *spare);

void window_deinit(struct window *window);
