/*
 * A capture with its code, in layouts that the search already knows:
 *
 *	data, data.N, kcore_dir/    as perf record --kcore leaves them
 *	.build-id/                  as perf archive does, for files whose build id was recorded
 *	binary_cache/               as simpleperf does, for the others
 */
#pragma once

#include "decoder/history/history.h"

bool write_pack(struct history *history, const char *folder, struct auxflow_error *error);
