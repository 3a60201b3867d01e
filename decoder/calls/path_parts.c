#include "decoder/calls/path_parts.h"

#include "decoder/walk/group.h"

enum {
	MOST_STRIDES = 1 << 19
};

bool stride_cache_init(struct stride_cache *cache)
{
	*cache = (struct stride_cache){ .paths = calloc(1 << KNOWN_PATHS_LOG,
							sizeof *cache->paths) };
	return cache->paths;
}

void stride_cache_deinit(struct stride_cache *cache)
{
	free(cache->paths);
	vec_free(&cache->strides);
}

static bool stays_inside(const struct step *step, struct function_range at)
{
	return step->kind <= AUXFLOW_KIND_CONDITIONAL && step->to - at.start < at.size;
}

bool stride_cache_learn(struct stride_cache *cache, struct function_finder *finder,
			const struct view *view, const struct step *path, struct known_path *slot)
{
	struct graph *graph = &finder->store->graph;
	struct step steps[MAX_GROUP_STEPS], open_ended = *path;

	open_ended.to = 0;

	size_t count = path_expand(graph, &open_ended, true, steps);

	if (cache->strides.count >= MOST_STRIDES) {
		memset(cache->paths, 0, sizeof *cache->paths << KNOWN_PATHS_LOG);
		cache->strides.count = 0;
	}
	if (!vec_reserve(&cache->strides, count))
		return false;
	*slot = (struct known_path){
		path->ip, view->key, path->node, path->group, (uint32_t)cache->strides.count, 0
	};
	for (size_t i = 0; i < count; i++, slot->count++) {
		struct stride *stride = &cache->strides.items[cache->strides.count++];
		struct function_range at = find_function(finder, view, steps[i].ip);

		if (!at.function)
			return false;
		*stride = (struct stride){ .first_ip = steps[i].ip };
		for (; i + 1 < count && stays_inside(&steps[i], at); i++)
			stride->earlier_instructions += graph->nodes[steps[i].node].instructions;
		stride->last = steps[i];
	}
	return true;
}
