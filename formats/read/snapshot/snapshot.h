/* OpenCSD snapshot directories: trace buffers, memory dumps, and .ini files that describe them. */
#pragma once

#include "formats/read/reader.h"

#define SNAPSHOT_INDEX "snapshot.ini"

bool read_snapshot(struct capture *capture, const char *folder, struct auxflow_error *error);

/* False if @dump_payload or @out failed. */
bool dump_snapshot(const struct capture *capture, payload_dumper *dump_payload, void *context,
		   FILE *out);
