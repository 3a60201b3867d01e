#include "decoder/walk/counts.h"

static bool take_edges(struct counts *counts, const struct graph *graph,
		       const struct pair_counts *targets)
{
	if (targets->out_of_memory || !vec_reserve(&counts->edges, targets->used))
		return false;
	for (size_t i = 0; i < targets->capacity; i++) {
		const struct pair_count *pair = &targets->slots[i];

		if (pair->first)
			counts->edges.items[counts->edges.count++] = (struct counted_edge){
				&graph->nodes[pair->first], place_region(graph, pair->second),
				place_offset(graph, pair->second), pair->count
			};
	}
	return true;
}

bool counts_take(struct counts *counts, const struct crew *crew)
{
	const struct graph *graph = &crew->setup->flow.history->store->graph;
	uint32_t node_count = MIN(graph->node_count, graph->node_capacity);

	for (uint32_t id = FIRST_REAL_NODE; id < node_count; id++) {
		struct counted_node counted = { .node = &graph->nodes[id] };

		vec_foreach (member, &crew->members)
			for (int taken = 0; taken < 2; taken++)
				counted.executions[taken] +=
					(*member)->worker.bench.tally.executions[id][taken];
		if ((counted.executions[0] || counted.executions[1]) &&
		    !vec_push(&counts->nodes, counted))
			return false;
	}
	vec_foreach (member, &crew->members)
		if (!take_edges(counts, graph, &(*member)->worker.bench.tally.targets))
			return false;
	return true;
}

void counts_deinit(struct counts *counts)
{
	vec_free(&counts->nodes);
	vec_free(&counts->edges);
}
