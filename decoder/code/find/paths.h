/* The paths at which perf and its kin keep code. All give false for one that is too long. */
#pragma once

#include "decoder/capture/capture.h"

#include <limits.h>

/* Where simpleperf, and so a pack, keeps files by their recorded path. */
#define BINARY_CACHE "binary_cache"
#define PERF_MAP_PATH "/tmp/perf-%d.map"
#define SYSTEM_DEBUG_FOLDER "/usr/lib/debug"

struct build_id_text {
	char text[41];
};
struct build_id_text build_id_text(const struct build_id *id);

PRINTF_LIKE(2, 3) bool path_format(char path[PATH_MAX], const char *format, ...);

/* @name with @folder as its root. A capture chose @name, so ".." stops at that root. */
bool path_under(char path[PATH_MAX], const char *folder, const char *name);

/* ROOT/.build-id/ab/cdef... and then @ending. */
bool path_by_build_id(char path[PATH_MAX], const char *root, const struct build_id *id,
		      const char *ending);

/* The folder that holds @file. */
bool path_of_folder(char path[PATH_MAX], const char *file);
