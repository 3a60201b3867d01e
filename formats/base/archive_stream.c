#include "formats/base/archive_stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* See docs/limits.md. */
enum {
	FREE_BYTES = 256 << 20,
	BYTES_FOR_EACH = 200,
};

static bool begins_with(const uint8_t *head, size_t size, const char *magic)
{
	return size >= strlen(magic) && !memcmp(head, magic, strlen(magic));
}

static bool begins_like_gzip(const uint8_t *head, size_t size)
{
	return begins_with(head, size, "\x1f\x8b\x08");
}

static bool needs_filter(const uint8_t *head, size_t size)
{
	/* bzip2, xz, zstd, the frame that pzstd puts first, and lz4 */
	static const char *const magics[] = { "BZh", "\3757zXZ", "\x28\xb5\x2f\xfd",
					      "\x50\x2a\x4d\x18", "\x04\x22\x4d\x18" };

	for (size_t i = 0; i < ARRAY_COUNT(magics); i++)
		if (begins_with(head, size, magics[i]))
			return true;
	return false;
}

bool begins_like_tar(const uint8_t *head, size_t size)
{
	enum {
		MAGIC_AT = 257
	};

	/* A recording can have these letters there too, in the name of a file. */
	return size > MAGIC_AT && begins_with(head + MAGIC_AT, size - MAGIC_AT, "ustar") &&
	       !begins_with(head, size, "PERFILE2");
}

bool begins_like_archive(const uint8_t *head, size_t size)
{
	return begins_like_tar(head, size) || begins_like_gzip(head, size) ||
	       needs_filter(head, size);
}

bool is_archive(int fd)
{
	uint8_t head[ARCHIVE_HEAD_SIZE];
	ssize_t size = pread(fd, head, sizeof head, 0);

	return size > 0 && begins_like_archive(head, (size_t)size);
}

/* Gives false. The error is filled in. */
static bool note_failure(struct archive_stream *stream, bool result)
{
	stream->has_failed = true;
	return result;
}

static bool fail_damaged(struct archive_stream *stream, const char *cause)
{
	return note_failure(stream,
			    fail(stream->error, AUXFLOW_ERROR_DAMAGED,
				 "%s cannot be unpacked, as it is damaged (%s); copy it again",
				 stream->name, cause));
}

struct archive *archive_stream_reader(struct archive_stream *stream)
{
	static const struct lazy_symbol symbols[] = {
#define X(function) LAZY_SYMBOL(struct libarchive, function),
		LIBARCHIVE_FUNCTIONS(X)
#undef X
	};
	struct archive *reader = NULL;

	if (lazy_library_load(&stream->library, "libarchive.so.13", symbols, ARRAY_COUNT(symbols),
			      &stream->api)) {
		if (!(reader = stream->api.archive_read_new()))
			fail_memory(stream->error);
	} else if ((errno = stream->library.shortage)) {
		explain_errno(stream->error, stream->name);
	} else {
		error_set(stream->error, AUXFLOW_ERROR_UNSUPPORTED,
			  "%s is an archive, and %s; install it, or unpack the file first",
			  stream->name, stream->library.problem);
	}
	stream->has_failed |= !reader;
	return reader;
}

bool archive_stream_excuses(struct archive_stream *stream, struct archive *reader)
{
	const char *cause = stream->api.archive_error_string(reader) ?: "no cause is given";

	if (stream->has_failed)
		return false;
	errno = stream->api.archive_errno(reader);
	if (errno == ENOMEM || errno == EIO)
		return note_failure(stream, fail_read(stream->error, stream->name));
	/* libarchive has no code for this. The second is what liblzma makes of it. */
	stream->is_cut |= strcasestr(cause, "truncated") || strstr(cause, "No progress");
	return stream->is_cut || fail_damaged(stream, cause);
}

uint64_t archive_stream_limit(const struct archive_stream *stream)
{
	int64_t taken = stream->gzip     ? gzoffset(stream->gzip)
			: stream->filter ? stream->api.archive_filter_bytes(stream->filter, -1)
					 : (int64_t)stream->size;

	return stream->fixed_limit ?: FREE_BYTES + BYTES_FOR_EACH * (uint64_t)MAX(taken, 0);
}

bool archive_stream_allows(struct archive_stream *stream, uint64_t size)
{
	return size <= archive_stream_limit(stream) ||
	       note_failure(
		       stream,
		       fail(stream->error, AUXFLOW_ERROR_LIMIT,
			    "%s unpacks to more than the limit of %d MiB and %d bytes for each of "
			    "its own (see docs/limits.md); if you trust it, unpack it yourself",
			    stream->name, FREE_BYTES >> 20, BYTES_FOR_EACH));
}

static ssize_t read_gzip(struct archive_stream *stream, void *buffer, size_t size)
{
	int got = gzread(stream->gzip, buffer, (unsigned)size), code;
	const char *cause = gzerror(stream->gzip, &code);

	stream->is_cut |= code == Z_BUF_ERROR;
	if (code == Z_OK || code == Z_BUF_ERROR)
		return MAX(got, 0);
	if (code == Z_MEM_ERROR)
		note_failure(stream, fail_memory(stream->error));
	else if (code == Z_ERRNO)
		note_failure(stream, fail_read(stream->error, stream->name));
	else
		fail_damaged(stream, strstr(cause, ": ") ? strstr(cause, ": ") + 2 : cause);
	return -1;
}

static ssize_t read_some(struct archive_stream *stream, void *buffer, size_t size)
{
	ssize_t got;

	if (stream->has_ended)
		return 0;
	if (stream->gzip) {
		got = read_gzip(stream, buffer, size);
	} else if (stream->filter) {
		got = stream->api.archive_read_data(stream->filter, buffer, size);
		if (got < 0 && archive_stream_excuses(stream, stream->filter))
			got = 0;
	} else if ((got = pread(stream->fd, buffer, size, (off_t)stream->size)) < 0) {
		note_failure(stream, fail_read(stream->error, stream->name));
	}
	stream->has_ended = got <= 0;
	stream->size += (uint64_t)MAX(got, 0);
	return got < 0 || !archive_stream_allows(stream, stream->size) ? -1 : got;
}

static bool open_gzip(struct archive_stream *stream)
{
	int copy = fcntl(stream->fd, F_DUPFD_CLOEXEC, 3);

	if (copy < 0)
		return fail_read(stream->error, stream->name);
	if ((stream->gzip = gzdopen(copy, "r")))
		return true;
	close(copy);
	return fail_memory(stream->error);
}

static bool open_filter(struct archive_stream *stream)
{
	const struct libarchive *api = &stream->api;
	struct archive *filter = stream->filter = archive_stream_reader(stream);
	struct archive_entry *entry;

	if (!filter)
		return false;
	if (api->archive_read_support_filter_bzip2(filter) == ARCHIVE_FATAL ||
	    api->archive_read_support_filter_lz4(filter) == ARCHIVE_FATAL ||
	    api->archive_read_support_filter_xz(filter) == ARCHIVE_FATAL ||
	    api->archive_read_support_filter_zstd(filter) == ARCHIVE_FATAL ||
	    api->archive_read_support_format_empty(filter) == ARCHIVE_FATAL ||
	    api->archive_read_support_format_raw(filter) == ARCHIVE_FATAL)
		return fail_memory(stream->error);

	int result = api->archive_read_open_fd(filter, stream->fd, 64 << 10)
			     ?: api->archive_read_next_header(filter, &entry);

	stream->has_ended = result != ARCHIVE_OK;
	return result >= ARCHIVE_OK || archive_stream_excuses(stream, filter);
}

bool archive_stream_init(struct archive_stream *stream, int fd, const char *name,
			 struct auxflow_error *error)
{
	*stream = (struct archive_stream){ .name = name, .error = error, .fd = fd };

	ssize_t got = lseek(fd, 0, SEEK_SET) ? -1 : pread(fd, stream->head, sizeof stream->head, 0);

	if (got < 0)
		return fail_read(error, name);
	if (!(stream->block = malloc(ARCHIVE_BLOCK_SIZE)))
		return fail_memory(error);
	if (!begins_like_tar(stream->head, (size_t)got) &&
	    !(begins_like_gzip(stream->head, (size_t)got) ? open_gzip(stream)
							  : open_filter(stream)))
		return false;
	while (stream->head_size < sizeof stream->head &&
	       (got = read_some(stream, stream->head + stream->head_size,
				sizeof stream->head - stream->head_size)) > 0)
		stream->head_size += (size_t)got;
	return got >= 0 &&
	       (!stream->is_cut || stream->head_size || fail_damaged(stream, "it ends too early"));
}

void archive_stream_deinit(struct archive_stream *stream)
{
	if (stream->gzip)
		gzclose(stream->gzip);
	if (stream->filter)
		stream->api.archive_read_free(stream->filter);
	lazy_library_close(&stream->library);
	free(stream->block);
}

ssize_t archive_stream_next(struct archive_stream *stream, const void **bytes)
{
	*bytes = stream->has_given_head ? stream->block : stream->head;
	if (stream->has_given_head)
		return read_some(stream, stream->block, ARCHIVE_BLOCK_SIZE);
	stream->has_given_head = true;
	return (ssize_t)stream->head_size;
}
