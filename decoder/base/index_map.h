/* A hash table from 64-bit keys to array indexes. All zero is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "decoder/base/vec.h"

#define NO_INDEX UINT32_MAX

struct index_map {
	struct index_slot *slots;
	size_t count, capacity;
};

/* NO_INDEX if @key is absent. */
uint32_t index_map_get(const struct index_map *map, uint64_t key);
bool index_map_put(struct index_map *map, uint64_t key, uint32_t index);
/* Empty it, at a cost that grows only with what it held. */
void index_map_clear(struct index_map *map);
void index_map_free(struct index_map *map);

/* For a map that indexes a VEC: the item with @key, or NULL. */
#define vec_find(vec, map, key)                                                       \
	({                                                                            \
		uint32_t index_ = index_map_get(map, key);                            \
		index_ < (vec)->count && (vec)->items ? &(vec)->items[index_] : NULL; \
	})

/* Append a value as the item with @key, and give that. If it fails, nothing is added. */
#define vec_add(vec, map, key, ...)                                                           \
	({                                                                                    \
		__typeof__((vec)->items) added_ = NULL;                                       \
		if (vec_reserve(vec, 1) && index_map_put(map, key, (uint32_t)(vec)->count) && \
		    vec_push(vec, __VA_ARGS__))                                               \
			added_ = vec_last(vec);                                               \
		added_;                                                                       \
	})

#define vec_find_or_add(vec, map, key, ...) \
	(vec_find(vec, map, key) ?: vec_add(vec, map, key, __VA_ARGS__))

static inline uint64_t pair_key(int32_t high, int32_t low)
{
	return (uint64_t)(uint32_t)high << 32 | (uint32_t)low;
}

/* Spreads @key over the high bits of the result. */
static inline uint64_t hash_mix(uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15);
}

uint64_t hash_bytes(const void *bytes, size_t size);
