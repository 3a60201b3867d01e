/* Numbers as text, without printf. Each writes no NUL, and returns the end. */
#pragma once

#include "decoder/base/compiler.h"

#include <stdint.h>
#include <string.h>

enum {
	NANOSECONDS = 1000000000,
	FRACTION_DIGITS = 9,
	LONGEST_NUMBER = 24
};

static inline unsigned hex_digits(uint64_t value)
{
	return (67U - (unsigned)__builtin_clzll(value | 1)) / 4;
}

static inline char *put_hex(char *out, uint64_t value)
{
	unsigned digits = hex_digits(value);

	for (unsigned i = digits; i--; value >>= 4)
		out[i] = "0123456789abcdef"[value & 15];
	return out + digits;
}

/* The same without a loop over the digits, but it writes 16 bytes however few they are. */
static inline char *put_hex_over(char *out, uint64_t value)
{
	unsigned digits = hex_digits(value);

	value <<= 64 - 4 * digits;
	for (size_t half = 0; half < 2; half++, value <<= 32) {
		uint64_t spread = value >> 32;

		spread = (spread | spread << 16) & UINT64_C(0x0000ffff0000ffff);
		spread = (spread | spread << 8) & UINT64_C(0x00ff00ff00ff00ff);
		spread = (spread | spread << 4) & UINT64_C(0x0f0f0f0f0f0f0f0f);

		uint64_t letters =
			(spread + UINT64_C(0x0606060606060606)) >> 4 & UINT64_C(0x0101010101010101);
		uint64_t text = __builtin_bswap64(spread + UINT64_C(0x3030303030303030) +
						  letters * ('a' - '0' - 10));

		memcpy(out + half * sizeof text, &text, sizeof text);
	}
	return out + digits;
}

static inline char *put_unsigned(char *out, uint64_t value)
{
	char digits[LONGEST_NUMBER], *first = digits + sizeof digits;

	do
		*--first = (char)('0' + value % 10);
	while (value /= 10);
	return mempcpy(out, first, (size_t)(digits + sizeof digits - first));
}

static inline char *put_decimal(char *out, int64_t value)
{
	*out = '-';
	return put_unsigned(out + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* Nine digits. The low eight are split in halves, quarters and eighths within one register. */
ALWAYS_INLINE char *put_fraction(char *out, uint32_t nanoseconds)
{
	uint32_t low = nanoseconds % 100000000;
	uint64_t fours = low / 10000 | (uint64_t)(low % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & UINT64_C(0x0000007f0000007f);
	uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = twos * 103 >> 10 & UINT64_C(0x000f000f000f000f);
	uint64_t text = (tens | (twos - 10 * tens) << 8) + UINT64_C(0x3030303030303030);

	*out = (char)('0' + nanoseconds / 100000000);
	memcpy(out + 1, &text, sizeof text);
	return out + FRACTION_DIGITS;
}

ALWAYS_INLINE char *put_microseconds(char *out, uint32_t nanoseconds)
{
	char digits[FRACTION_DIGITS];

	put_fraction(digits, nanoseconds / 1000);
	return mempcpy(out, digits + 3, FRACTION_DIGITS - 3);
}

static inline char *put_seconds(char *out, uint64_t nanoseconds)
{
	out = put_decimal(out, (int64_t)(nanoseconds / NANOSECONDS));
	*out++ = '.';
	return put_fraction(out, (uint32_t)(nanoseconds % NANOSECONDS));
}
