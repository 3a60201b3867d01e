/* A growable array. All zero is an empty one. Macros evaluate `vec` more than once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "decoder/base/compiler.h"

#define VEC(type)                       \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

bool vec_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);

/* Make room for @extra more items. */
#define vec_reserve(vec, extra)                       \
	((vec)->capacity - (vec)->count >= (extra) || \
	 vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count + (extra), sizeof *(vec)->items))

/* Append a value. The analyser must be told that room means items. */
#define vec_push(vec, ...)                                                         \
	(vec_reserve(vec, 1) && ((vec)->items ? (void)0 : __builtin_unreachable(), \
				 (vec)->items[(vec)->count] = (__VA_ARGS__), ++(vec)->count))

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a name to declare */
#define vec_foreach(item, vec) \
	for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* A comparison for sorting, as in DEFINE_ORDER(compare, struct slice, BY(begin) ?: BY(end)). */
#define DEFINE_ORDER(name, type, ...)                         \
	static int name(const void *left, const void *right)  \
	{                                                     \
		__typeof__(type) const *a = left, *b = right; \
		return __VA_ARGS__;                           \
	}
#define BY(field) COMPARE(a->field, b->field)

#define vec_sort(vec, compare) \
	((vec)->count ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

/* How many leading items have a @field of at most @value. The field must not fall. */
#define count_at_most(items, count, field, value)                                           \
	({                                                                                  \
		size_t low_ = 0, left_ = (count);                                           \
		/* Without a branch, which would be guessed wrong half the time. */         \
		for (; left_ > 1; left_ -= left_ / 2)                                       \
			low_ += (items)[low_ + left_ / 2].field <= (value) ? left_ / 2 : 0; \
		low_ + (left_ && (items)[low_].field <= (value));                           \
	})
#define vec_count_at_most(vec, field, value) count_at_most((vec)->items, (vec)->count, field, value)

#define vec_drop_first(vec, number) \
	((vec)->count -= (number),  \
	 memmove((vec)->items, (vec)->items + (number), (vec)->count * sizeof *(vec)->items))

#define vec_free(vec) (free((vec)->items), (void)memset(vec, 0, sizeof *(vec)))
