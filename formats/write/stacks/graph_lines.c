#include "formats/write/stacks/graph_lines.h"

enum {
	MOST_LINES = 64
};

static uint32_t place_of(struct graph_lines *lines, const struct source_line *line)
{
	struct source_place like = { pool_lasting_path(&lines->names, line->folder, line->file),
				     MAX(line->line, 0), 0 };
	const struct source_place *place =
		vec_of_pair(&lines->places, &lines->place_index, (uintptr_t)like.file,
			    (uint32_t)like.line, like);

	lines->out_of_memory |= !place;
	return place ? (uint32_t)(place - lines->places.items) : NO_PLACE;
}

/* Without inlined frames, it is the line of the function itself. */
static uint32_t place_at(struct graph_lines *lines, struct image *image, uint64_t address)
{
	const struct function_finder *finder = &lines->graph->sink.stacks.finder;
	struct source_line found[MOST_LINES];
	size_t count = image && source_is_described(finder->store, image)
			       ? source_lines_at(finder->store, image, address, found,
						 finder->options.no_inline ? MOST_LINES : 1)
			       : 0;

	return count ? place_of(lines, &found[count - 1]) : NO_PLACE;
}

static bool add_code(struct graph_lines *lines, const struct code_run *code)
{
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	code_run_offsets(lines->graph, code, offsets);
	for (unsigned i = code->first; i < code->end; i++) {
		uint64_t address = code->start.address + offsets[i];
		uint32_t place = place_at(lines, code->start.image, address);

		if ((i == code->first || vec_last(&lines->of_code)->place != place) &&
		    !vec_push(&lines->of_code, (struct line_cost){ place, address, 0 }))
			return false;
		vec_last(&lines->of_code)->instructions++;
	}
	return vec_push(&lines->code_starts, (uint32_t)lines->of_code.count);
}

bool graph_lines_init(struct graph_lines *lines, struct call_graph *graph)
{
	*lines = (struct graph_lines){ .graph = graph };

	bool made = place_of(lines, &(struct source_line){ 0 }) == NO_PLACE &&
		    vec_push(&lines->code_starts, 0);

	vec_foreach (code, &graph->code)
		made = made && add_code(lines, code);
	for (size_t i = 0; made && i < graph->sites.count; i++)
		made = vec_push(&lines->of_sites, NO_INDEX);
	return made && graph_lines_had_memory(lines);
}

void graph_lines_deinit(struct graph_lines *lines)
{
	string_pool_deinit(&lines->names);
	pair_index_free(&lines->place_index);
	vec_free(&lines->places);
	vec_free(&lines->of_code);
	vec_free(&lines->code_starts);
	vec_free(&lines->of_sites);
	vec_free(&lines->costs);
}

static void add_cost(struct graph_lines *lines, struct line_cost cost, uint64_t times)
{
	uint32_t *index = &lines->places.items[cost.place].cost;

	cost.instructions *= times;
	if (*index < lines->costs.count && lines->costs.items[*index].place == cost.place) {
		lines->costs.items[*index].instructions += cost.instructions;
	} else {
		*index = (uint32_t)lines->costs.count;
		lines->out_of_memory |= !vec_push(&lines->costs, cost);
	}
}

uint32_t next_line_costs(struct graph_lines *lines)
{
	uint32_t owner = 0;

	lines->costs.count = 0;
	for (; lines->next_run < lines->graph->runs.count; lines->next_run++) {
		const struct counted_run *run = &lines->graph->runs.items[lines->next_run];
		const uint32_t *starts = &lines->code_starts.items[run->code];

		if (owner && run->owner != owner)
			break;
		owner = run->owner;
		for (uint32_t i = starts[0]; i < starts[1]; i++)
			add_cost(lines, lines->of_code.items[i], run->count);
	}
	return owner;
}

struct line_cost line_of_call(struct graph_lines *lines, const struct call_node *node)
{
	if (node->inlined)
		return (struct line_cost){ .place = place_of(lines, &node->inlined->site) };

	const struct code_point *site = &lines->graph->sites.items[node->site];
	uint32_t *place = &lines->of_sites.items[node->site];

	if (*place == NO_INDEX)
		*place = place_at(lines, site->image, site->address);
	return (struct line_cost){ *place, site->address, 0 };
}
