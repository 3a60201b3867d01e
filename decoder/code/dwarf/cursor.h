/* Reads DWARF's numbers and strings. Past the end, all numbers are 0. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/compiler.h"

#include <stdbool.h>

struct dwarf_cursor {
	const uint8_t *at, *end; /* both may be NULL */
	bool is_big_endian, has_overrun;
};

static inline uint64_t dwarf_left(const struct dwarf_cursor *cursor)
{
	return (uintptr_t)cursor->end - (uintptr_t)cursor->at;
}

static inline void dwarf_skip(struct dwarf_cursor *cursor, uint64_t size)
{
	cursor->has_overrun |= size > dwarf_left(cursor);
	cursor->at = size < dwarf_left(cursor) ? cursor->at + size : cursor->end;
}

/* The next @size bytes as a cursor of their own. */
static inline struct dwarf_cursor dwarf_take(struct dwarf_cursor *cursor, uint64_t size)
{
	struct dwarf_cursor part = *cursor;

	dwarf_skip(cursor, size);
	part.end = cursor->at;
	return part;
}

static inline uint8_t dwarf_byte(struct dwarf_cursor *cursor)
{
	if (likely(cursor->at != cursor->end))
		return *cursor->at++;
	cursor->has_overrun = true;
	return 0;
}

/* Only the first 8 of the @size bytes are read. */
static inline uint64_t dwarf_fixed(struct dwarf_cursor *cursor, uint64_t size)
{
	uint64_t value = 0;

	if (likely(size < 8 && dwarf_left(cursor) >= 8 && !cursor->is_big_endian)) {
		cursor->at += size;
		return load64(cursor->at - size) & low_bits(8 * (unsigned)size);
	}
	for (unsigned i = 0; i < MIN(size, 8); i++)
		value = cursor->is_big_endian ? value << 8 | dwarf_byte(cursor)
					      : value | (uint64_t)dwarf_byte(cursor) << 8 * i;
	return value;
}

ALWAYS_INLINE uint64_t dwarf_leb128(struct dwarf_cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte, bits = 0;

	do {
		byte = dwarf_byte(cursor);
		value |= bits < 64 ? (byte & 0x7f) << bits : 0;
		bits += 7;
	} while (unlikely(byte & 0x80));
	return is_signed && bits < 64 ? (uint64_t)sign_extend(value, (unsigned)bits) : value;
}

/* NULL if it does not end. */
static inline const char *dwarf_string(struct dwarf_cursor *cursor)
{
	const uint8_t *start = cursor->at,
		      *nul = start ? memchr(start, 0, dwarf_left(cursor)) : NULL;

	dwarf_skip(cursor, nul ? (uint64_t)(nul - start) + 1 : UINT64_MAX);
	return nul ? (const char *)start : NULL;
}

/* The length that a unit or table begins with, which also tells the size of its offsets. */
static inline uint64_t dwarf_length(struct dwarf_cursor *cursor, uint8_t *offset_size)
{
	uint64_t length = dwarf_fixed(cursor, 4);

	*offset_size = length == UINT32_MAX ? 8 : 4;
	return *offset_size == 8 ? dwarf_fixed(cursor, 8) : length;
}
