/*
 * Errors, memory, vectors and random numbers.
 *
 * Every error ends the program. Each command keeps its state in static storage until it exits,
 * so only temporaries are freed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/param.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (UINT64_C(1) << (n))
#define PRINTF_LIKE __attribute__((format(printf, 1, 2)))

_Noreturn void die(const char *format, ...) PRINTF_LIKE;
_Noreturn void die_usage(const char *format, ...) PRINTF_LIKE;

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

/* Returns zeroed memory. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
char *format_string(const char *format, ...) PRINTF_LIKE;

FILE *open_file(const char *path, const char *mode);
/* Also reports any earlier write error. */
void close_file(FILE *file, const char *path);
void make_parent_directories(const char *path);

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

/* Enlarges an array to hold at least @needed items. */
void *grow_array(void *items, size_t *capacity, size_t needed, size_t item_size)
	__attribute__((returns_nonnull));

#define vec_push(vec, ...)                                                                  \
	do {                                                                                \
		if ((vec)->count == (vec)->capacity)                                        \
			(vec)->items = grow_array((vec)->items, &(vec)->capacity,           \
						  (vec)->count + 1, sizeof(*(vec)->items)); \
		(vec)->items[(vec)->count++] = (__VA_ARGS__);                               \
	} while (0)

#define vec_foreach(item, vec)                                 \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

void random_seed(uint64_t seed);
uint64_t random_below(uint64_t limit);
/* From half to one and a half times @mean, and at least 1. */
uint64_t random_around(uint64_t mean);

static inline bool random_one_in(uint64_t n)
{
	return random_below(n) == 0;
}
