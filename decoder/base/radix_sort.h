/* A stable sort of a VEC by a 64-bit field, for where qsort() showed in profiles. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/base/vec.h"

/* Inline, so that the sizes are constants. Returns whichever of the two arrays has the result. */
ALWAYS_INLINE uint8_t *radix_sort_items(uint8_t *from, uint8_t *to, size_t count, const size_t size,
					const size_t key, const uint64_t bias)
{
	enum {
		DIGIT_BITS = 11,
		DIGITS = 1 << DIGIT_BITS
	};
	uint64_t varying = 0;

	for (size_t i = 0; i < count; i++)
		varying |= (load64(from + i * size + key) + bias) ^ (load64(from + key) + bias);
	for (unsigned shift = 0; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		size_t starts[DIGITS + 1] = { 0 };
		uint8_t *sorted = to;

		for (size_t i = 0; i < count; i++)
			starts[((load64(from + i * size + key) + bias) >> shift) % DIGITS + 1]++;
		for (size_t digit = 1; digit < DIGITS; digit++)
			starts[digit] += starts[digit - 1];
		for (const uint8_t *item = from; item < from + count * size; item += size)
			memcpy(to + starts[((load64(item + key) + bias) >> shift) % DIGITS]++ *
					       size,
			       item, size);
		to = from;
		from = sorted;
	}
	return from;
}

ALWAYS_INLINE bool radix_sort(void *items, size_t count, const size_t size, const size_t key,
			      const uint64_t bias)
{
	size_t sorted = 1;

	for (const uint8_t *item = items; sorted < count; sorted++, item += size)
		if (load64(item + key) + bias > load64(item + size + key) + bias)
			break;

	if (sorted >= count)
		return true;

	/* Often only a few come late, such as the modules in kallsyms. */
	uint64_t least = UINT64_MAX;

	for (size_t i = sorted; i < count; i++)
		least = MIN(least, load64((uint8_t *)items + i * size + key) + bias);
	for (; count > 2 && load64((uint8_t *)items + key) + bias <= least; count--)
		items = (uint8_t *)items + size;

	uint8_t *spare = malloc(count * size);

	if (!spare)
		return false;
	if (radix_sort_items(items, spare, count, size, key, bias) == spare)
		memcpy(items, spare, count * size);
	free(spare);
	return true;
}

/* By @field + @bias, which may wrap. */
#define vec_radix_sort(vec, field, bias)                             \
	radix_sort((vec)->items, (vec)->count, sizeof *(vec)->items, \
		   offsetof(__typeof__(*(vec)->items), field), bias)
