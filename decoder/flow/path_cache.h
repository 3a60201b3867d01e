/*
 * What a sink makes of each path, worked out once. Walking a path mispredicts at most of its
 * branches, and reading a list does not. The cache starts again when it is full.
 */
#pragma once

#include "decoder/walk/group.h"

struct known_path {
	struct step key;     /* the path, with whatever else its items depend on */
	uint32_t first : 31; /* in `items` */
	bool flag : 1;       /* the user's */
	uint16_t count, instructions;
};

enum {
	PATH_CACHE_LOG = 16
};

struct path_cache {
	struct known_path *slots;
	size_t item_size;
	VEC(char) items;
};

bool path_cache_init(struct path_cache *cache, size_t item_size);
void path_cache_deinit(struct path_cache *cache);

/* It holds the path only if path_is_known(). */
ALWAYS_INLINE struct known_path *path_slot(const struct path_cache *cache, const struct step *key)
{
	return &cache->slots[step_hash(key, key->ip) >> (64 - PATH_CACHE_LOG)];
}

ALWAYS_INLINE bool path_is_known(const struct known_path *slot, const struct step *key)
{
	return likely(!steps_difference(&slot->key, key));
}

ALWAYS_INLINE void *path_items(const struct path_cache *cache, const struct known_path *known)
{
	return cache->items.items + known->first;
}

/* Give @key its slot, with a copy of @count @items. */
struct known_path *path_cache_add(struct path_cache *cache, const struct step *key,
				  const void *items, size_t count);
