/* A moving view of a file. Memory stays small, and trace that is skipped is hardly read. */
#pragma once

#include "decoder/capture/capture.h"

struct file_view {
	const struct trace_file *file;
	struct auxflow_error *error;
	bool failed; /* and `error` says why */
	uint8_t *bytes;
	uint64_t start;
	size_t size, capacity;
};

bool file_view_move(struct file_view *view, uint64_t offset, size_t size);

static inline bool file_view_holds(const struct file_view *view, uint64_t offset, size_t size)
{
	return offset >= view->start && offset + size <= view->start + view->size;
}

/* @size bytes, at least 1 and all inside the file, until the next call. NULL on failure. */
static inline const uint8_t *file_view_get(struct file_view *view, uint64_t offset, size_t size)
{
	if (!file_view_holds(view, offset, size) && !file_view_move(view, offset, size))
		return NULL;
	return view->bytes + (offset - view->start);
}

/* The same without moving the view: bytes outside it are read into @spare. */
const uint8_t *file_view_peek(struct file_view *view, uint64_t offset, size_t size, uint8_t *spare);

void file_view_deinit(struct file_view *view);
