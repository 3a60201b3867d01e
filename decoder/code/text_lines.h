/* The lines of a text file that was opened as an image. */
#pragma once

#include "decoder/code/image.h"

struct line_reader {
	const struct image *file;
	const uint8_t *text;
	uint64_t position;
	char line[1024]; /* a longer one is cut */
};

/* Go to the first line that has @text, or else to the end. */
static inline void skip_to_line_with(struct line_reader *reader, const char *text)
{
	size_t size = reader->file ? reader->file->size : 0;
	const uint8_t *all = reader->text = size ? image_bytes(reader->file, 0, size) : NULL;
	const uint8_t *found = all ? memmem(all, size, text, strlen(text)) : NULL;
	const uint8_t *before = found ? memrchr(all, '\n', (size_t)(found - all)) : NULL;

	reader->position = before ? (size_t)(before + 1 - all) : found ? 0 : size;
}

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
