/*
 * Like an index_map, for keys of two words. The pairs are numbered as they come, so it can index a
 * VEC. All zero is an empty one.
 */
#pragma once

#include "decoder/base/index_map.h"

struct indexed_pair {
	uint64_t first, second;
};

struct pair_index {
	VEC(struct indexed_pair) pairs;
	struct index_map map;
};

/* The pair's number, which is the next one if it is new. NO_INDEX when out of memory. */
uint32_t pair_number(struct pair_index *index, uint64_t first, uint64_t second);
/* NO_INDEX if it has none. */
uint32_t pair_find(const struct pair_index *index, uint64_t first, uint64_t second);
void pair_index_free(struct pair_index *index);

/* The pair's item. The value is only worked out for a new one, and must not use @vec. */
#define vec_of_pair(vec, index, first, second, ...)                                         \
	({                                                                                  \
		uint32_t pair_ =                                                            \
			vec_reserve(vec, 1) ? pair_number(index, first, second) : NO_INDEX; \
		pair_ < (vec)->count || (pair_ != NO_INDEX && vec_push(vec, __VA_ARGS__))   \
			? &(vec)->items[pair_]                                              \
			: NULL;                                                             \
	})
