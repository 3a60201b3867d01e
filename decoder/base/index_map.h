/* A hash table from 64-bit keys to array indexes. All zero is an empty one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NO_INDEX UINT32_MAX

struct index_map {
	struct index_slot *slots;
	size_t count, capacity;
};

/* NO_INDEX if @key is absent. */
uint32_t index_map_get(const struct index_map *map, uint64_t key);
/* False when out of memory. */
bool index_map_put(struct index_map *map, uint64_t key, uint32_t index);
void index_map_free(struct index_map *map);

/* Spreads @key over the high bits of the result. */
static inline uint64_t hash_mix(uint64_t key)
{
	return key * UINT64_C(0x9e3779b97f4a7c15);
}

uint64_t hash_bytes(const void *bytes, size_t size);
