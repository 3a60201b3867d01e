/* Captures and code in compressed files and tar files. */
#pragma once

#include "decoder/capture/capture.h"
#include "decoder/code/store.h"

/* @fd is an archive. It is true also if that cannot be told. It may read the whole. */
bool archive_may_hold_capture(int fd, const char *name);

/*
 * The capture's only file is an archive. Replace it by the one that it unpacks to; or, for a tar
 * file, by none, and then give the @path of the capture among the `unpacked` files. Else that is
 * "".
 */
bool unpack_capture(struct capture *capture, char path[PATH_MAX], struct auxflow_error *error);

/* Add the folder @path to those that @store searches, or the files of the archive @path. */
bool add_symfs(struct auxflow_code *store, const char *path, struct auxflow_error *error);
