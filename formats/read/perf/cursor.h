/*
 * Reads untrusted bytes of either byte order. Reading past the end gives zeros and sets `failed`,
 * so a parser takes all its fields and checks once.
 */
#pragma once

#include "decoder/base/bytes.h"

#include <stdbool.h>

struct cursor {
	const uint8_t *at;
	size_t left;
	bool swapped, failed;
};

/* The next @size bytes, or NULL. */
static inline const uint8_t *take_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->at;

	if (size > cursor->left) {
		cursor->failed = true;
		cursor->left = 0;
		return NULL;
	}
	if (size)
		cursor->at += size;
	cursor->left -= size;
	return bytes;
}

static inline void skip_items(struct cursor *cursor, uint64_t count, uint64_t item_size)
{
	uint64_t size;

	take_bytes(cursor, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* A cursor over the next @size bytes. */
static inline struct cursor take_cursor(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = take_bytes(cursor, size);

	return (struct cursor){ bytes, bytes ? size : 0, cursor->swapped, cursor->failed };
}

static inline struct cursor take_rest(struct cursor *cursor)
{
	return take_cursor(cursor, cursor->left);
}

static inline uint8_t take8(struct cursor *cursor)
{
	const uint8_t *bytes = take_bytes(cursor, 1);

	return bytes ? *bytes : 0;
}

static inline uint16_t take16(struct cursor *cursor)
{
	const uint8_t *bytes = take_bytes(cursor, 2);
	uint16_t value = bytes ? load16(bytes) : 0;

	return cursor->swapped ? __builtin_bswap16(value) : value;
}

static inline uint32_t take32(struct cursor *cursor)
{
	const uint8_t *bytes = take_bytes(cursor, 4);
	uint32_t value = bytes ? load32(bytes) : 0;

	return cursor->swapped ? __builtin_bswap32(value) : value;
}

static inline uint64_t take64(struct cursor *cursor)
{
	const uint8_t *bytes = take_bytes(cursor, 8);
	uint64_t value = bytes ? load64(bytes) : 0;

	return cursor->swapped ? __builtin_bswap64(value) : value;
}

/* The 64-bit word number @index from here, without moving. 0 past the end. */
static inline uint64_t peek_word(struct cursor cursor, uint64_t index)
{
	skip_items(&cursor, index, 8);
	return take64(&cursor);
}

/* Text that ends in a NUL and is padded to a multiple of 8 bytes. Never NULL. */
static inline const char *take_text(struct cursor *cursor)
{
	const char *text = (const char *)cursor->at;
	size_t length = cursor->left ? strnlen(text, cursor->left) : 0;
	size_t padded = (length + 8) & ~(size_t)7;

	if (length == cursor->left) {
		take_bytes(cursor, UINT64_MAX);
		return "";
	}
	take_bytes(cursor, padded < cursor->left ? padded : cursor->left);
	return text;
}

/* Text after its padded length, as features store it. Never NULL. */
static inline const char *take_sized_text(struct cursor *cursor)
{
	struct cursor field = take_cursor(cursor, take32(cursor));

	return take_text(&field);
}
