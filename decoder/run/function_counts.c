#include "decoder/run/function_counts.h"

struct lister {
	struct auxflow_code *store;
	function_list *functions;
	struct index_map by_symbol; /* or by image, for code without one */
	struct index_map dso_by_image;
	const struct history *history;
	/* Nodes are numbered as they first ran, so most lie in the same function as the last. */
	struct {
		uint32_t region, index;
		uint64_t begin, end; /* file offsets */
	} last;
};

static bool add(struct lister *lister, const struct dso *dso, const struct symbol *symbol,
		uint64_t instructions)
{
	uintptr_t key = symbol ? (uintptr_t)symbol : (uintptr_t)dso->image;
	struct auxflow_function *function = vec_find_or_add(
		lister->functions, &lister->by_symbol, key,
		(struct auxflow_function){
			symbol ? symbol_name(lister->store, symbol, dso->file->name) : NULL,
			dso->file->name, 0 });

	if (!function)
		return false;
	function->instructions += instructions;
	lister->last.index = (uint32_t)(function - lister->functions->items);
	return true;
}

static bool add_node(struct lister *lister, const struct node *node, uint64_t executions)
{
	const struct graph *graph = &lister->store->graph;
	const struct region *region = &graph->regions[node->region];
	uint64_t offset = region->file_offset + node->offset;

	if (node->region == lister->last.region && offset >= lister->last.begin &&
	    offset + node->size <= lister->last.end) {
		lister->functions->items[lister->last.index].instructions +=
			executions * node->instructions;
		return true;
	}

	const struct dso *dso =
		&lister->history
			 ->dsos[index_map_get(&lister->dso_by_image, (uintptr_t)region->image)];
	struct location start = locate_in_image(lister->store, dso->image, offset);
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	lister->last.end = 0;
	if (start.link_address + node->size <= start.same_until) {
		if (start.symbol) {
			lister->last.region = node->region;
			lister->last.begin = offset - (start.link_address - start.symbol->address);
			lister->last.end = offset + (start.same_until - start.link_address);
		}
		return add(lister, dso, start.symbol, executions * node->instructions);
	}

	/* It runs from one function into the next. */
	node_offsets(graph, node, offsets);
	for (unsigned i = 0; i < node->instructions; i++)
		if (!add(lister, dso,
			 locate_in_image(lister->store, dso->image, offset + offsets[i]).symbol,
			 executions))
			return false;
	return true;
}

bool index_dsos_by_image(const struct history *history, struct index_map *index)
{
	for (uint32_t i = (uint32_t)history->dso_count; i--;)
		if (history->dsos[i].searched && history->dsos[i].image &&
		    !index_map_put(index, (uintptr_t)history->dsos[i].image, i))
			return false;
	return true;
}

bool list_functions(const struct history *history, const struct counts *counts,
		    function_list *functions)
{
	struct lister lister = { .store = history->store,
				 .functions = functions,
				 .history = history };

	bool listed = index_dsos_by_image(history, &lister.dso_by_image);

	vec_foreach (counted, &counts->nodes)
		listed = listed && add_node(&lister, counted->node,
					    counted->executions[0] + counted->executions[1]);
	index_map_free(&lister.by_symbol);
	index_map_free(&lister.dso_by_image);
	return listed;
}
