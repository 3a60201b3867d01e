/*
 * Most steps stay within their function, and leave the stack as it is. So each path is expanded
 * once, and kept as *strides*: steps through one function, of which only the last can leave it.
 */
#pragma once

#include "decoder/calls/functions.h"
#include "decoder/flow/batch.h"

struct stride {
	uint64_t first_ip;
	uint32_t earlier_instructions; /* of all steps but the last */
	struct step last;
};

struct known_path {
	uint64_t bias, view_key;
	uint32_t node, group;
	uint32_t first, count; /* among the strides */
};

enum {
	KNOWN_PATHS_LOG = 16
};

struct stride_cache {
	struct known_path *paths;
	VEC(struct stride) strides;
};

/* False when out of memory; deinit either way. */
bool stride_cache_init(struct stride_cache *cache);
void stride_cache_deinit(struct stride_cache *cache);

bool stride_cache_learn(struct stride_cache *cache, struct function_finder *finder,
			const struct view *view, const struct step *path, struct known_path *slot);

/* Good until the next call. The path's own `to` is left out. NULL when out of memory. */
static inline const struct known_path *strides_of(struct stride_cache *cache,
						  struct function_finder *finder,
						  const struct view *view, const struct step *path)
{
	uint64_t key = ((uint64_t)path->group << 32 | path->node) + view->key;
	struct known_path *slot = &cache->paths[hash_mix(key) >> (64 - KNOWN_PATHS_LOG)];

	if (likely(slot->node == path->node && slot->group == path->group &&
		   slot->bias == path->ip && slot->view_key == view->key))
		return slot;
	return stride_cache_learn(cache, finder, view, path, slot) ? slot : NULL;
}
