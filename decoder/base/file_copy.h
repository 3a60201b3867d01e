/*
 * A file in memory, which is read piece by piece as the pieces are needed. A map would be cheaper,
 * but it kills the process with SIGBUS when the file is cut, and changes when the file is written.
 * What a copy has loaded is always of the file as it was at the start.
 */
#pragma once

#include "decoder/base/error.h"
#include "decoder/base/file.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
	PIECE_LOG = 14,
	/* A `failure` that is no errno of its own. */
	FILE_CHANGED = -1,
};

struct file_copy {
	uint8_t *memory; /* only the loaded pieces may be touched */
	uint64_t size;
	atomic_bool *has_piece; /* NULL if all was read at once */
	atomic_int failure;     /* the errno of the first piece that could not be loaded, or 0 */
	atomic_size_t *counter; /* if not NULL, it grows by what is loaded */
	bool may_grow;          /* the file is a log, and what is added to it changes nothing */

	pthread_mutex_t lock; /* for loading, and what follows */
	int fd;               /* or -1: then `path` is opened for each load */
	char *path;
	struct stat status;
};

/* NULL with errno set, which is 0 for an empty file. @fd stays the caller's. */
struct file_copy *file_copy_create(int fd, const char *path, atomic_size_t *counter);
void file_copy_destroy(struct file_copy *copy);

/* Give up the descriptor. Later loads fail if the path has become another file. */
void file_copy_close(struct file_copy *copy);

bool file_copy_load_slowly(struct file_copy *copy, uint64_t offset, uint64_t size);

/* Any thread may call it. What lies past the end is ignored. False sets `failure`. */
static inline bool file_copy_load(struct file_copy *copy, uint64_t offset, uint64_t size)
{
	return !copy->has_piece ||
	       (offset < copy->size && size < 1 << PIECE_LOG &&
		atomic_load_explicit(&copy->has_piece[offset >> PIECE_LOG], memory_order_acquire) &&
		atomic_load_explicit(
			&copy->has_piece[MIN(offset + size - !!size, copy->size - 1) >> PIECE_LOG],
			memory_order_acquire)) ||
	       file_copy_load_slowly(copy, offset, size);
}

/* The same bytes, but into @buffer, and without keeping them. They must lie in the file. */
bool file_copy_read(struct file_copy *copy, void *buffer, uint64_t offset, size_t size);

/* False with @error filled in if a load has failed. @copy may be NULL. */
bool file_copy_check(const struct file_copy *copy, struct auxflow_error *error);
