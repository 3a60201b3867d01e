/* A zstd stream that arrives in pieces, with a bound on what it may turn into. */
#pragma once

#include "formats/read/perf/cursor.h"

#include "decoder/capture/capture.h"

/* Set `name` and `error`, and leave the rest zero. */
struct unpacker {
	const char *name;
	struct auxflow_error *error;
	struct ZSTD_DCtx_s *stream;
	uint8_t *buffer;
	struct cursor output; /* the caller takes from it, and may leave up to 64 KiB */
	bool holds_more;
	bool is_inside_block; /* some input has given no output yet */
	uint64_t bytes_in, bytes_out, records_out;
};

enum unpack_result {
	UNPACK_OUTPUT, /* there may be more in `output`; take it and call again */
	UNPACK_DONE,
	UNPACK_CORRUPT,
	UNPACK_FAILED, /* `error` says why */
};

enum unpack_result unpack(struct unpacker *unpacker, struct cursor *input);

/* Count a record that was taken from the output. False past the limit. */
bool unpacker_count_record(struct unpacker *unpacker);

/* Whether a stream can be entered here. */
bool begins_zstd_frame(struct cursor input);

/* Forget the stream and its output, but not the totals. */
void unpacker_restart(struct unpacker *unpacker);
void unpacker_deinit(struct unpacker *unpacker);
