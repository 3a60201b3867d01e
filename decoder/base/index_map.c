#include "decoder/base/index_map.h"

#include <stdlib.h>

struct index_slot {
	uint64_t key;
	uint32_t index_plus_one; /* 0 marks a free slot */
};

static struct index_slot *find_slot(const struct index_map *map, uint64_t key)
{
	size_t at = hash_mix(key ^ key >> 32) >> 32;

	for (;; at++) {
		struct index_slot *slot = &map->slots[at & (map->capacity - 1)];

		if (!slot->index_plus_one || slot->key == key)
			return slot;
	}
}

static bool grow(struct index_map *map)
{
	struct index_map grown = { .count = map->count,
				   .capacity = map->capacity ? map->capacity * 2 : 16 };

	grown.slots = calloc(grown.capacity, sizeof *grown.slots);
	if (!grown.slots)
		return false;
	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].index_plus_one)
			*find_slot(&grown, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = grown;
	return true;
}

uint32_t index_map_get(const struct index_map *map, uint64_t key)
{
	return map->count ? find_slot(map, key)->index_plus_one - 1 : NO_INDEX;
}

bool index_map_put(struct index_map *map, uint64_t key, uint32_t index)
{
	if (map->count * 2 >= map->capacity && !grow(map))
		return false;

	struct index_slot *slot = find_slot(map, key);

	map->count += !slot->index_plus_one;
	*slot = (struct index_slot){ key, index + 1 };
	return true;
}

void index_map_clear(struct index_map *map)
{
	if (map->capacity > 16 * map->count)
		index_map_free(map);
	else if (map->count)
		memset(map->slots, 0, map->capacity * sizeof *map->slots);
	map->count = 0;
}

void index_map_free(struct index_map *map)
{
	free(map->slots);
	*map = (struct index_map){ 0 };
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325); /* FNV-1a */

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
	return hash;
}
