/* A folder that is filled under another name, so that it appears whole or not at all. */
#pragma once

#include "decoder/base/file_copy.h"
#include "decoder/code/find/paths.h"

struct staging {
	char target[PATH_MAX];
	char root[PATH_MAX]; /* where it is until then */
	struct auxflow_error *error;
};

/* Fails if @target is there, unless it is an empty folder. */
bool staging_begin(struct staging *staging, const char *target, struct auxflow_error *error);
/* Gives it its name if it is @complete, and else removes it. */
bool staging_end(struct staging *staging, bool complete);

/* @name is taken from the root, and cannot leave it. The first file of a name stays. */
bool staging_write(struct staging *staging, const char *name, const void *bytes, size_t size);
bool staging_copy_code(struct staging *staging, const char *name, struct file_copy *file);
bool staging_copy(struct staging *staging, const char *name, int fd, const char *source);
/* The regular files in and below @folder. */
bool staging_copy_tree(struct staging *staging, const char *folder);
