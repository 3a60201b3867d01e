#include "decoder/feed/edges.h"

static uint64_t address_of(const struct graph *graph, const struct node *node)
{
	return graph->regions[node->region].file_offset + node->offset;
}

/* Nodes that are entered at different places can end in the same branch. */
static bool add(struct edge_list *list, const struct graph *graph, const struct node *node,
		uint64_t to, bool taken, uint64_t count)
{
	struct auxflow_edge *known,
		edge = { .from = address_of(graph, node) + node->size - node->last_size,
			 .to = to,
			 .count = count,
			 .kind = taken ? node->kind : AUXFLOW_KIND_NONE };
	uint64_t key = hash_mix(edge.from) + to;

	for (; (known = vec_find(&list->edges, &list->index, key)); key++) {
		if (known->from == edge.from && known->to == to && known->kind == edge.kind) {
			known->count += count;
			return true;
		}
	}
	return vec_add(&list->edges, &list->index, key, edge);
}

static bool add_direct(struct edge_list *list, const struct graph *graph,
		       const struct counted_node *counted, bool taken)
{
	const struct node *node = counted->node;

	if (!counted->executions[taken] ||
	    !(taken ? node->control <= CONTROL_CALL : node_is_conditional(graph, node)))
		return true;
	return add(list, graph, node, address_of(graph, node) + (uint64_t)node_reach(node, taken),
		   taken, counted->executions[taken]);
}

bool edges_take(struct edge_list *list, struct worker *worker)
{
	const struct graph *graph = worker->graph;
	bool taken = counts_take(&list->counts, worker);

	list->edges.count = 0;
	index_map_clear(&list->index);
	vec_foreach (counted, &list->counts.nodes)
		taken = taken && add_direct(list, graph, counted, false) &&
			add_direct(list, graph, counted, true);
	vec_foreach (edge, &list->counts.edges)
		taken = taken && (!edge->region ||
				  add(list, graph, edge->from,
				      edge->region->file_offset + edge->offset, true, edge->count));
	return taken;
}

void edges_deinit(struct edge_list *list)
{
	counts_deinit(&list->counts);
	vec_free(&list->edges);
	index_map_free(&list->index);
}
