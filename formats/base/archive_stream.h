/* The bytes of a compressed or tar file, up to a limit. libarchive is loaded on first use. */
#pragma once

#include "decoder/base/error.h"
#include "decoder/base/lazy_library.h"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

/* clang-format off */
#define LIBARCHIVE_FUNCTIONS(X) \
	X(archive_entry_filetype) X(archive_entry_hardlink) X(archive_entry_mtime) \
	X(archive_entry_mtime_nsec) X(archive_entry_pathname) X(archive_entry_symlink) \
	X(archive_errno) X(archive_error_string) X(archive_filter_bytes) X(archive_read_data) \
	X(archive_read_free) X(archive_read_new) X(archive_read_next_header) X(archive_read_open) \
	X(archive_read_open_fd) X(archive_read_support_filter_bzip2) \
	X(archive_read_support_filter_lz4) X(archive_read_support_filter_xz) \
	X(archive_read_support_filter_zstd) X(archive_read_support_format_empty) \
	X(archive_read_support_format_raw) X(archive_read_support_format_tar)
/* clang-format on */

struct libarchive {
#define X(function) LAZY_POINTER(function);
	LIBARCHIVE_FUNCTIONS(X)
#undef X
};

enum {
	ARCHIVE_HEAD_SIZE = 512, /* enough to tell what a file is */
	ARCHIVE_BLOCK_SIZE = 256 << 10,
};

struct archive_stream {
	const char *name;
	struct auxflow_error *error;
	int fd;
	struct lazy_library library;
	struct libarchive api;
	/* At most one of these. libarchive would not check gzip's checksum. */
	gzFile gzip;
	struct archive *filter;
	uint8_t head[ARCHIVE_HEAD_SIZE]; /* of the unpacked bytes */
	size_t head_size;
	uint8_t *block;
	uint64_t size;        /* unpacked so far */
	uint64_t fixed_limit; /* if not 0, in place of the one that grows with the input */
	bool has_given_head, has_ended;
	bool is_cut; /* the file ends too early, which is no failure */
	bool has_failed;
};

bool begins_like_tar(const uint8_t *head, size_t size);
/* That, or like a compressed file. */
bool begins_like_archive(const uint8_t *head, size_t size);
bool is_archive(int fd);

/* Reads the `head`. @fd is a regular file, and stays the caller's. All failures go to @error. */
bool archive_stream_init(struct archive_stream *stream, int fd, const char *name,
			 struct auxflow_error *error);
void archive_stream_deinit(struct archive_stream *stream);

/* The next @bytes, which last until the next call. Gives 0 at the end, and -1 for a failure. */
ssize_t archive_stream_next(struct archive_stream *stream, const void **bytes);

/* How much the input that has been read so far may unpack to. */
uint64_t archive_stream_limit(const struct archive_stream *stream);
bool archive_stream_allows(struct archive_stream *stream, uint64_t size);

/* A new reader of libarchive's, or NULL. */
struct archive *archive_stream_reader(struct archive_stream *stream);
/* @reader has failed. True if that is only for a file that ends too early. */
bool archive_stream_excuses(struct archive_stream *stream, struct archive *reader);
