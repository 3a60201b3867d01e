#include "decoder/pipeline/census.h"

static bool take_edges(struct census *census, const struct graph *graph,
		       const struct pair_counts *targets)
{
	if (targets->out_of_memory || !vec_reserve(&census->edges, targets->used))
		return false;
	for (size_t i = 0; i < targets->capacity; i++) {
		const struct pair_count *pair = &targets->slots[i];

		if (pair->first)
			census->edges.items[census->edges.count++] = (struct counted_edge){
				&graph->nodes[pair->first], place_region(graph, pair->second),
				place_offset(graph, pair->second), pair->count
			};
	}
	return true;
}

bool census_take(struct census *census, const struct crew *crew)
{
	const struct graph *graph = &crew->setup->flow.history->store->graph;
	uint32_t node_count = MIN(graph->node_count, graph->node_capacity);

	for (uint32_t id = FIRST_REAL_NODE; id < node_count; id++) {
		struct counted_node counted = { .node = &graph->nodes[id] };

		vec_foreach (member, &crew->members)
			for (int taken = 0; taken < 2; taken++)
				counted.passes[taken] +=
					(*member)->worker.bench.tally.passes[id][taken];
		if ((counted.passes[0] || counted.passes[1]) && !vec_push(&census->nodes, counted))
			return false;
	}
	vec_foreach (member, &crew->members)
		if (!take_edges(census, graph, &(*member)->worker.bench.tally.targets))
			return false;
	return true;
}

void census_deinit(struct census *census)
{
	vec_free(&census->nodes);
	vec_free(&census->edges);
}
