#include "decoder/flow/path_cache.h"

#include "decoder/base/pages.h"

enum {
	MOST_BYTES = 24 << 20,
	SLOT_BYTES = sizeof(struct known_path) << PATH_CACHE_LOG
};

_Static_assert((MAX_GROUP_STEPS) * (MAX_NODE_INSTRUCTIONS) <= UINT16_MAX,
	       "a path counts in 16 bits");

bool path_cache_init(struct path_cache *cache, size_t item_size)
{
	*cache = (struct path_cache){ .slots = pages_allocate(SLOT_BYTES, 0),
				      .item_size = item_size };
	return cache->slots && vec_reserve(&cache->items, item_size);
}

void path_cache_deinit(struct path_cache *cache)
{
	pages_free(cache->slots, SLOT_BYTES);
	vec_free(&cache->items);
}

struct known_path *path_cache_add(struct path_cache *cache, const struct step *key,
				  const void *items, size_t count)
{
	struct known_path *slot = path_slot(cache, key);
	size_t size = count * cache->item_size;

	if (cache->items.count > MOST_BYTES) {
		memset(cache->slots, 0, SLOT_BYTES);
		cache->items.count = 0;
	}
	if (!vec_reserve(&cache->items, size))
		return NULL;
	*slot = (struct known_path){ .key = *key,
				     .first = cache->items.count & INT32_MAX,
				     .count = (uint16_t)count };
	memcpy(cache->items.items + cache->items.count, items, size);
	cache->items.count += size;
	return slot;
}
