/* The lines of a text file that was opened as an image. */
#pragma once

#include "decoder/code/image.h"

struct line_reader {
	const struct image *file;
	const uint8_t *text;
	uint64_t position;
	char line[1024]; /* a longer one is cut */
};

static inline bool next_line(struct line_reader *reader)
{
	if (!reader->file || reader->position >= reader->file->size)
		return false;
	if (!reader->position && !(reader->text = image_bytes(reader->file, 0, reader->file->size)))
		return false;

	const uint8_t *start = reader->text + reader->position;
	size_t length = reader->file->size - reader->position;
	const uint8_t *end = memchr(start, '\n', length);

	if (end)
		length = (size_t)(end - start);
	reader->position += length + 1;
	length -= length && start[length - 1] == '\r';
	*(char *)mempcpy(reader->line, start, MIN(length, sizeof reader->line - 1)) = '\0';
	return true;
}
