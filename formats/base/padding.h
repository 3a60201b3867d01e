/* Columns of a least width. Each function returns the end. */
#pragma once

#include "formats/base/numbers.h"

static inline char *put_spaces(char *out, size_t count)
{
	return (char *)memset(out, ' ', count) + count;
}

/* These two widen the text from @start to @end. */
static inline char *align_left(char *start, char *end, size_t width)
{
	return put_spaces(end, width - MIN(width, (size_t)(end - start)));
}

static inline char *align_right(char *start, char *end, size_t width)
{
	size_t length = (size_t)(end - start);

	if (length >= width)
		return end;
	memmove(start + width - length, start, length);
	return put_spaces(start, width - length) + length;
}

static inline char *put_number(char *out, int64_t number, size_t width)
{
	return align_right(out, put_decimal(out, number), width);
}

static inline char *put_address(char *out, uint64_t address)
{
	put_hex(put_spaces(out, 16) - hex_digits(address), address);
	return out + 16;
}
