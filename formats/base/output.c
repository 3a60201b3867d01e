#include "formats/base/output.h"

#include "decoder/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <zstd.h>

bool compress_buffer(struct compressor *compressor, byte_buffer *buffer)
{
	enum {
		FASTEST_LEVEL = 1
	};
	byte_buffer frame = compressor->spare;

	if (!compressor->context)
		compressor->context = ZSTD_createCCtx();
	frame.count = 0;
	if (!compressor->context || !vec_reserve(&frame, ZSTD_compressBound(buffer->count)))
		return false;
	frame.count = ZSTD_compressCCtx(compressor->context, frame.items, frame.capacity,
					buffer->items, buffer->count, FASTEST_LEVEL);
	compressor->spare = *buffer;
	*buffer = frame;
	return !ZSTD_isError(frame.count);
}

void compressor_deinit(struct compressor *compressor)
{
	ZSTD_freeCCtx(compressor->context);
	vec_free(&compressor->spare);
}

void output_prepare(int fd)
{
	fcntl(fd, F_SETPIPE_SZ, 1 << 20); /* fails, harmlessly, on anything else */
}

static bool fail_writing(struct auxflow_error *error, int cause)
{
	if (cause == EPIPE)
		return fail(error, AUXFLOW_ERROR_STOPPED, "the reader of the output has gone");
	return fail(error, AUXFLOW_ERROR_WRITE,
		    "cannot write the output: %s; make room, or write elsewhere", strerror(cause));
}

bool output_write(int fd, const byte_buffer *buffer, struct auxflow_error *error)
{
	return write_all(fd, buffer->items, buffer->count) || fail_writing(error, errno);
}

bool flush_stream(FILE *out, struct auxflow_error *error)
{
	return (!fflush(out) && !ferror(out)) || fail_writing(error, errno);
}
