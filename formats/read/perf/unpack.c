#include "formats/read/perf/unpack.h"

#include "formats/base/input.h"

#include <zstd.h>
#include <zstd_errors.h>

/* See docs/limits.md. */
enum {
	MAX_WINDOW_LOG = 27, /* what perf record -z22 needs */
	FREE_BYTES = 256 << 20,
	MAX_RATIO = 2000,
	FREE_RECORDS = 3 << 20,
};

enum {
	BUFFER_SIZE = 256 << 10,
	BLOCK_HEADER_SIZE = 3,
};

static bool allocate(struct unpacker *unpacker)
{
	unpacker->buffer = malloc(BUFFER_SIZE);
	unpacker->stream = ZSTD_createDCtx();
	if (!unpacker->buffer || !unpacker->stream)
		return fail_memory(unpacker->error);
	ZSTD_DCtx_setParameter(unpacker->stream, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
	return true;
}

static enum unpack_result explain(struct unpacker *unpacker, size_t code)
{
	switch (ZSTD_getErrorCode(code)) {
	case ZSTD_error_memory_allocation:
		fail_memory(unpacker->error);
		return UNPACK_FAILED;
	case ZSTD_error_frameParameter_windowTooLarge:
		explain_limit(unpacker->error, unpacker->name, 1 << MAX_WINDOW_LOG,
			      "bytes in a zstd window");
		return UNPACK_FAILED;
	default:
		return UNPACK_CORRUPT;
	}
}

enum unpack_result unpack(struct unpacker *unpacker, struct cursor *input)
{
	struct cursor *output = &unpacker->output;

	if (!input->left && !unpacker->holds_more)
		return UNPACK_DONE;
	if (!unpacker->stream && !allocate(unpacker))
		return UNPACK_FAILED;
	if (output->left)
		memmove(unpacker->buffer, output->at, output->left);

	ZSTD_inBuffer in = { input->at, input->left, 0 };
	ZSTD_outBuffer out = { unpacker->buffer, BUFFER_SIZE, output->left };
	size_t code = ZSTD_decompressStream(unpacker->stream, &out, &in);

	if (ZSTD_isError(code))
		return explain(unpacker, code);
	take_bytes(input, in.pos);
	unpacker->holds_more = code && out.pos == out.size;
	/* perf never ends its frame. Between two blocks, zstd asks for just the next header. */
	unpacker->is_inside_block = code && code != BLOCK_HEADER_SIZE;
	unpacker->bytes_in += in.pos;
	unpacker->bytes_out += out.pos - output->left;
	*output = (struct cursor){ unpacker->buffer, out.pos, input->swapped, false };

	uint64_t limit = FREE_BYTES + MAX_RATIO * unpacker->bytes_in;

	if (unpacker->bytes_out <= limit)
		return UNPACK_OUTPUT;
	explain_limit(unpacker->error, unpacker->name, limit, "decompressed bytes for its size");
	return UNPACK_FAILED;
}

bool unpacker_count_record(struct unpacker *unpacker)
{
	uint64_t limit = FREE_RECORDS + unpacker->bytes_in;

	return ++unpacker->records_out <= limit ||
	       fail_limit(unpacker->error, unpacker->name, limit,
			  "decompressed records for its size");
}

bool begins_zstd_frame(struct cursor input)
{
	input.swapped = false;
	return take32(&input) == ZSTD_MAGICNUMBER;
}

void unpacker_restart(struct unpacker *unpacker)
{
	if (unpacker->stream)
		ZSTD_DCtx_reset(unpacker->stream, ZSTD_reset_session_only);
	unpacker->output.left = 0;
	unpacker->holds_more = unpacker->is_inside_block = false;
}

void unpacker_deinit(struct unpacker *unpacker)
{
	ZSTD_freeDCtx(unpacker->stream);
	free(unpacker->buffer);
}
