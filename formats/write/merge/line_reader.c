#include "formats/write/merge/line_reader.h"

#include <ctype.h>
#include <errno.h>

#define BLANKS " \t\r"

enum {
	PIECE = 4096,
	LONGEST_LINE = 64 << 20
};

/* A line that has a NUL or is too long ends without a newline, as a cut one does. */
static bool read_line(struct line_reader *reader)
{
	__auto_type line = &reader->line;

	for (line->count = 0; line->count < LONGEST_LINE;) {
		if (!reader_check(reader, vec_reserve(line, PIECE + 1)))
			return false;
		if (!fgets(line->items + line->count, PIECE, reader->file))
			return line->count;

		size_t size = strlen(line->items + line->count);

		line->count += size;
		if (size < PIECE - 1 || *vec_last(line) == '\n')
			break;
	}
	return true;
}

void advance(struct line_reader *reader)
{
	do {
		reader->at = read_line(reader) ? reader->line.items : NULL;
		reader->line_number++;
		/* Files that were joined have a byte order mark in the middle. */
		while (take(reader, "\xef\xbb\xbf"))
			continue;
	} while (reader->at && !reader->at[strspn(reader->at, BLANKS "\n")] && *reader->at);

	char *end = reader->at ? strchr(reader->line.items, '\n') : NULL;

	if (!end)
		return;
	while (end > reader->at && strchr(BLANKS, end[-1]))
		end--;
	memcpy(end, "\n", 2);
}

bool take(struct line_reader *reader, const char *text)
{
	if (!reader->at || strncmp(reader->at, text, strlen(text)) != 0)
		return false;
	reader->at += strlen(text);
	return true;
}

bool take_line_end(struct line_reader *reader)
{
	if (!take(reader, "\n"))
		return false;
	advance(reader);
	return true;
}

bool take_number(struct line_reader *reader, int base, uint64_t *number)
{
	char *end;

	if (!reader->at || !isxdigit((unsigned char)*reader->at))
		return false;
	errno = 0;
	*number = strtoull(reader->at, &end, base);
	if (errno || end == reader->at || (base == 10 && *number > INT64_MAX))
		return false;
	reader->at = end;
	return true;
}

char *take_rest(struct line_reader *reader)
{
	char *start = reader->line.items + (reader->at - reader->line.items), *end = start;

	while ((unsigned char)*end >= ' ' || *end == '\t')
		end++;
	if (end == start || *end != '\n')
		return NULL;
	*end = '\0';
	reader->at = end;
	return start;
}
