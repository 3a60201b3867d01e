/* Unpacks a tar file so that no name or link in it leads out of the folder. */
#pragma once

#include "decoder/base/folder.h"
#include "formats/base/archive_stream.h"

enum member_choice {
	MEMBER_KEEP,        /* unless it is cut */
	MEMBER_KEEP_IF_CUT, /* also then */
	MEMBER_STOP,        /* that is no failure */
};

/* Told of each regular file: its @name, which begins with a slash, and its first bytes. */
typedef enum member_choice member_visitor(void *context, const char *name, const uint8_t *head,
					  size_t size);

/* Into the empty folder at the absolute path @root. That and @visit may be NULL. */
bool tar_unpack(struct archive_stream *stream, const char *root, member_visitor *visit,
		void *context);

/* Make an empty `root` for the archive @name. */
bool unpacked_init(struct unpacked_archive *unpacked, const char *name,
		   struct auxflow_error *error);
