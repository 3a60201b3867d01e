/* Callgrind's profile: each function's instructions by line, and its calls with all that they ran.
 */
#include "formats/write/stacks/graph_lines.h"
#include "formats/write/stacks/source_frames.h"
#include "formats/write/stacks/writers.h"

#include <inttypes.h>

/* Functions of one name in one file are one, inlined or not. The strings are pooled. */
struct callee {
	const char *name, *object, *file;
	uint32_t active; /* how often it is on the path that is being walked */
};

/* A line's own instructions, or its calls to one function. */
struct entry {
	uint32_t function, callee; /* the second is NO_INDEX for its own */
	const char *file;
	int line;
	uint64_t instructions, calls;
};

struct node_total {
	uint32_t function, first_child, next_sibling;
	uint64_t instructions;
};

enum name_kind {
	NAME_OF_OBJECT,
	NAME_OF_FILE,
	NAME_OF_FUNCTION,
	NAME_KINDS
};

struct callgrind {
	struct text_out *text;
	struct call_graph graph;
	struct graph_lines lines;
	VEC(struct callee) functions;
	VEC(uint32_t) numbers; /* in those, by a function's own index */
	VEC(struct entry) entries;
	VEC(struct node_total) totals;
	struct pair_index function_index, entry_index;
	struct index_map told[NAME_KINDS];
	bool out_of_memory;
};

/* ---- Adding up ---- */

/* Its index in `functions`, or NO_INDEX when out of memory. */
static uint32_t find_function(struct callgrind *profile, const char *name, const char *object)
{
	struct callee like = { pool_string(&profile->lines.names, name),
			       pool_string(&profile->lines.names, object), NULL, 0 };
	const struct callee *known =
		vec_of_pair(&profile->functions, &profile->function_index, (uintptr_t)like.name,
			    (uintptr_t)like.object, like);

	return known ? (uint32_t)(known - profile->functions.items) : NO_INDEX;
}

static bool number_functions(struct callgrind *profile)
{
	vec_foreach (function, &profile->graph.sink.stacks.finder.functions) {
		const struct dso *dso = (*function)->dso;
		uint32_t number = find_function(profile, name_or_unknown((*function)->name),
						dso ? dso->file->name : NULL);

		if (number == NO_INDEX || !vec_push(&profile->numbers, number))
			return false;
	}
	return true;
}

static bool add_node(struct callgrind *profile, const struct call_node *node)
{
	struct node_total total = { .instructions = node->instructions };
	char thread[80];

	if (node->function) {
		total.function = profile->numbers.items[node->function->index];
	} else {
		snprintf(thread, sizeof thread, "[thread %s]", node->comm ?: "");
		total.function = find_function(profile, thread, NULL);
	}
	return total.function != NO_INDEX && vec_push(&profile->totals, total);
}

static bool add_entry(struct callgrind *profile, uint32_t function, uint32_t callee,
		      struct line_cost cost, uint64_t calls)
{
	const struct source_place *place = &profile->lines.places.items[cost.place];
	struct entry *entry =
		vec_of_pair(&profile->entries, &profile->entry_index,
			    pair_key((int32_t)function, (int32_t)callee), cost.place,
			    (struct entry){ function, callee, place->file, place->line, 0, 0 });
	struct callee *caller = &profile->functions.items[function];

	if (!entry)
		return false;
	caller->file = caller->file ?: place->file;
	entry->instructions += cost.instructions;
	entry->calls += calls;
	return true;
}

static bool add_runs(struct callgrind *profile)
{
	for (uint32_t owner; (owner = next_line_costs(&profile->lines));)
		vec_foreach (cost, &profile->lines.costs)
			if (!add_entry(profile, profile->numbers.items[owner - 1], NO_INDEX, *cost,
				       0))
				return false;
	return true;
}

/* Viewers add up the calls to a function, so one within a recursion must add no instructions. */
static bool add_calls(struct callgrind *profile)
{
	const struct call_node *nodes = profile->graph.nodes.items;
	struct node_total *totals = profile->totals.items;

	for (uint32_t i = (uint32_t)profile->totals.count; --i;) {
		struct node_total *parent = &totals[nodes[i].parent];

		parent->instructions += totals[i].instructions;
		totals[i].next_sibling = parent->first_child;
		parent->first_child = i;
	}
	for (uint32_t at = totals->first_child; at;) {
		bool is_outermost = !profile->functions.items[totals[at].function].active++;

		if (nodes[at].function) {
			struct line_cost cost = nodes[nodes[at].parent].function
							? line_of_call(&profile->lines, &nodes[at])
							: (struct line_cost){ 0 };

			cost.instructions = is_outermost * totals[at].instructions;
			if (!add_entry(profile, totals[nodes[at].parent].function,
				       totals[at].function, cost, nodes[at].calls))
				return false;
		}
		if (totals[at].first_child) {
			at = totals[at].first_child;
			continue;
		}
		for (; at; at = nodes[at].parent) {
			profile->functions.items[totals[at].function].active--;
			if (totals[at].next_sibling)
				break;
		}
		at = totals[at].next_sibling;
	}
	return true;
}

/* ---- Text ---- */

/* A name is given once, and then only its number. */
static void print_name(struct callgrind *profile, const char *key, enum name_kind kind,
		       const char *name)
{
	struct index_map *told = &profile->told[kind];
	uint32_t number = index_map_get(told, (uintptr_t)name);

	text_print(profile->text, "%s=(%u)", key,
		   number == NO_INDEX ? (uint32_t)told->count + 1 : number);
	if (number == NO_INDEX) {
		profile->out_of_memory |=
			!index_map_put(told, (uintptr_t)name, (uint32_t)told->count + 1);
		text_print(profile->text, " ");
		text_name(profile->text, name ?: "???", "");
	}
	text_print(profile->text, "\n");
}

DEFINE_ORDER(compare_entries, struct entry, BY(function) ?: compare_pooled(a->file, b->file) ?: BY(line) ?: -BY(callee))

static void print(struct callgrind *profile)
{
	struct text_out *text = profile->text;
	const char *file = NULL;

	vec_sort(&profile->entries, compare_entries);
	text_print(text, "# callgrind format\nversion: 1\ncreator: auxflow\ncmd: ");
	text_name(text, profile->graph.sink.export->capture->recorded.name, "");
	text_print(text, "\npositions: line\nevents: Ir\nsummary: %" PRIu64 "\n",
		   profile->totals.items->instructions);
	vec_foreach (entry, &profile->entries) {
		const struct callee *function = &profile->functions.items[entry->function];

		if (entry == profile->entries.items || entry[-1].function != entry->function) {
			text_print(text, "\n");
			print_name(profile, "ob", NAME_OF_OBJECT, function->object);
			print_name(profile, "fl", NAME_OF_FILE, file = function->file);
			print_name(profile, "fn", NAME_OF_FUNCTION, function->name);
		}
		if (entry->file && entry->file != file)
			print_name(profile, "fi", NAME_OF_FILE, file = entry->file);
		if (entry->callee != NO_INDEX) {
			const struct callee *callee = &profile->functions.items[entry->callee];

			print_name(profile, "cob", NAME_OF_OBJECT, callee->object);
			print_name(profile, "cfi", NAME_OF_FILE, callee->file);
			print_name(profile, "cfn", NAME_OF_FUNCTION, callee->name);
			/* A frame whose call was not seen had one too. */
			text_print(text, "calls=%" PRIu64 " 0\n", MAX(entry->calls, 1));
		}
		text_print(text, "%d %" PRIu64 "\n", entry->line, entry->instructions);
	}
}

static bool write(struct callgrind *profile)
{
	if (!graph_lines_init(&profile->lines, &profile->graph) || !number_functions(profile) ||
	    !profile->numbers.items)
		return false;
	vec_foreach (node, &profile->graph.nodes)
		if (!add_node(profile, node))
			return false;
	if (!profile->totals.items || !add_runs(profile) || !add_calls(profile))
		return false;
	print(profile);
	return !profile->out_of_memory && graph_lines_had_memory(&profile->lines);
}

struct auxflow_summary *write_callgrind(const struct export *export, struct auxflow_error *error)
{
	struct callgrind profile = { .text = export->text };
	struct auxflow_summary *summary =
		make_call_graph(&profile.graph, export, RUNS_BY_FUNCTION, error);

	summary = summary_if(summary, summary && (!profile.graph.runs.count || write(&profile) ||
						  fail_memory(error)));
	graph_lines_deinit(&profile.lines);
	call_graph_deinit(&profile.graph);
	vec_free(&profile.functions);
	vec_free(&profile.numbers);
	vec_free(&profile.entries);
	vec_free(&profile.totals);
	pair_index_free(&profile.function_index);
	pair_index_free(&profile.entry_index);
	for (enum name_kind kind = 0; kind < NAME_KINDS; kind++)
		index_map_free(&profile.told[kind]);
	return summary;
}
