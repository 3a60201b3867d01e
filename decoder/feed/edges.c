#include "decoder/feed/edges.h"

static uint64_t address_of(const struct graph *graph, const struct node *node)
{
	return graph->regions[node->region].file_offset + node->offset;
}

/* Nodes that are entered at different places can end in the same branch. */
static void add(struct edge_list *list, const struct graph *graph, const struct node *node,
		struct auxflow_edge edge)
{
	edge.from = address_of(graph, node) + node->size - node->last_size;
	for (size_t at = hash_mix(hash_mix(edge.from) + edge.to) >> 32;; at++) {
		uint32_t *slot = &list->slots.items[at & (list->slots.count - 1)];

		if (!*slot) {
			list->edges.items[list->edges.count++] = edge;
			*slot = (uint32_t)list->edges.count;
			return;
		}

		struct auxflow_edge *known = &list->edges.items[*slot - 1];

		if (known->from == edge.from && known->to == edge.to && known->kind == edge.kind) {
			known->count += edge.count;
			return;
		}
	}
}

static void take_executions(struct edge_list *list, struct tally *tally)
{
	const struct graph *graph = tally->writer.graph;

	while (tally->executed_count) {
		uint32_t entry = tally->executed[--tally->executed_count];
		const struct node *node = &graph->nodes[entry / 2];
		bool taken = entry & 1;
		enum control control =
			node->stated && !taken ? node_last_control(graph, node) : node->control;
		struct auxflow_edge edge = { .to = address_of(graph, node) +
						   (uint64_t)node_reach(node, taken),
					     .count = tally->executions[entry / 2][taken],
					     .kind = taken ? node->kind : AUXFLOW_KIND_NONE };

		tally->executions[entry / 2][taken] = 0;
		if (taken ? control <= CONTROL_CALL : control == CONTROL_CONDITIONAL)
			add(list, graph, node, edge);
	}
}

static bool take_targets(struct edge_list *list, struct tally *tally)
{
	const struct graph *graph = tally->writer.graph;
	struct pair_counts *targets = &tally->targets;
	size_t used = targets->used;

	for (struct pair_count *pair = targets->slots; targets->used; pair++) {
		if (!pair->first)
			continue;

		const struct node *node = &graph->nodes[pair->first];
		const struct region *region = place_region(graph, pair->second);

		if (region && pair->count)
			add(list, graph, node,
			    (struct auxflow_edge){ .to = region->file_offset +
							 place_offset(graph, pair->second),
						   .count = pair->count,
						   .kind = node->kind });
		*pair = (struct pair_count){ 0 };
		targets->used--;
	}
	/* One large buffer must not make all later ones scan its table. */
	if (targets->capacity <= MAX(32 * used, 4096))
		return true;
	pair_counts_deinit(targets);
	return pair_counts_init(targets);
}

bool edges_take(struct edge_list *list, struct tally *tally)
{
	tally_settle(tally);

	size_t most = tally->executed_count + tally->targets.used, slots = 2;

	while (slots < 2 * most)
		slots *= 2;
	list->edges.count = list->slots.count = 0;
	if (tally->targets.out_of_memory || !vec_reserve(&list->edges, most) ||
	    !vec_reserve(&list->slots, slots))
		return false;
	list->slots.count = slots;
	memset(list->slots.items, 0, slots * sizeof *list->slots.items);
	take_executions(list, tally);
	return take_targets(list, tally);
}

void edges_deinit(struct edge_list *list)
{
	vec_free(&list->edges);
	vec_free(&list->slots);
}
