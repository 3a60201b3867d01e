#include "decoder/walk/counts.h"

static uint32_t node_count(const struct worker *worker)
{
	return MIN(MIN(worker->graph->node_count, worker->graph->node_capacity),
		   worker->counted_nodes);
}

void worker_add_counts(struct worker *worker, const struct worker *other, uint64_t sign)
{
	const struct pair_count *pairs = other->targets.slots;

	assert(!worker->filled_count && !other->filled_count);
	for (uint32_t id = FIRST_REAL_NODE, end = node_count(other); id < end; id++) {
		uint64_t *sum = worker_executions(worker, id);

		sum[0] += sign * other->executions[id][0];
		sum[1] += sign * other->executions[id][1];
	}
	worker->out_of_memory |= other->out_of_memory;
	for (size_t i = 0; i < other->targets.capacity; i++)
		pair_counts_add_slowly(&worker->targets, pairs[i].first, pairs[i].second,
				       sign * pairs[i].count);
	worker->targets.out_of_memory |= other->targets.out_of_memory;
}

static bool take_node(struct counts *counts, struct worker *worker, uint32_t id)
{
	uint64_t *executions = worker->executions[id];
	struct counted_node counted = { &worker->graph->nodes[id],
					{ executions[0], executions[1] } };

	if (!executions[0] && !executions[1])
		return true;
	executions[0] = executions[1] = 0;
	return vec_push(&counts->nodes, counted);
}

static bool take_edges(struct counts *counts, struct worker *worker)
{
	const struct graph *graph = worker->graph;
	struct pair_counts *targets = &worker->targets;

	if (targets->out_of_memory || !vec_reserve(&counts->edges, targets->used))
		return false;
	size_t left = targets->used;

	for (const struct pair_count *pair = targets->slots; left; left -= pair->first != 0, pair++)
		if (pair->first && pair->count)
			counts->edges.items[counts->edges.count++] = (struct counted_edge){
				&graph->nodes[pair->first], place_region(graph, pair->second),
				place_offset(graph, pair->second), pair->count
			};
	return !worker->executed || pair_counts_clear(targets);
}

bool counts_take(struct counts *counts, struct worker *worker)
{
	bool taken = true;

	worker_settle(worker);
	if (worker->out_of_memory)
		return false;
	counts->nodes.count = counts->edges.count = 0;
	for (uint32_t id = FIRST_REAL_NODE; !worker->executed && id < node_count(worker); id++)
		taken &= take_node(counts, worker, id);
	while (worker->executed && worker->executed_count)
		taken &= take_node(counts, worker, worker->executed[--worker->executed_count] / 2);
	return taken && take_edges(counts, worker);
}

void counts_deinit(struct counts *counts)
{
	vec_free(&counts->nodes);
	vec_free(&counts->edges);
	vec_free(&counts->samples);
}
