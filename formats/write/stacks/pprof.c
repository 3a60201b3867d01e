/* The protocol buffer that pprof reads. Its fields can come in any order, so nothing is held back.
 */
#include "decoder/code/find/paths.h"
#include "formats/write/stacks/graph_lines.h"
#include "formats/write/stacks/source_frames.h"
#include "formats/write/stacks/writers.h"

enum {
	DEEPEST = 1024, /* each sample has all its callers */
	LONGEST_VARINT = 10
};

/* The numbers of the fields. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING
};
enum {
	TYPE_NAME = 1,
	TYPE_UNIT
};
enum {
	SAMPLE_LOCATIONS = 1,
	SAMPLE_VALUES,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_TEXT
};
enum {
	MAPPING_ID = 1,
	MAPPING_LIMIT = 3,
	MAPPING_FILE = 5,
	MAPPING_BUILD_ID,
	MAPPING_HAS_FUNCTIONS,
	MAPPING_HAS_INLINED = 10
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING,
	LOCATION_ADDRESS,
	LOCATION_LINE
};
enum {
	LINE_FUNCTION = 1,
	LINE_NUMBER
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_SYSTEM_NAME,
	FUNCTION_FILE
};

/* A line of a function, and the location into which that is inlined. Ids count from 1. */
struct location_line {
	uint32_t function, outer;
	int line;
};

/* The locations that a node's samples have around their own. */
struct node_locations {
	uint32_t call;   /* in its parent; 0 for the outermost */
	uint32_t host;   /* the node of its real frame */
	uint32_t caller; /* that of its parent's */
	uint32_t thread; /* and that of its thread's name */
	uint32_t depth;
	uint32_t cut; /* its ancestor at DEEPEST, if it lies deeper */
};

/* The locations of the latest node's calls, which the next one mostly shares. */
struct callers {
	struct {
		uint32_t node, size; /* of the calls down to this depth */
	} levels[DEEPEST + 2];
	uint32_t depth;
	char bytes[(DEEPEST + 2) *
		   LONGEST_VARINT]; /* filled from the end, where the outermost is */
};

struct pprof {
	struct text_out *text;
	struct call_graph graph;
	struct graph_lines lines;
	struct pair_index strings, mappings, functions, location_index;
	VEC(struct location_line) locations;
	VEC(struct node_locations) nodes;
	byte_buffer messages[3]; /* that are being made, the innermost last */
	byte_buffer label;       /* of the latest thread */
	struct callers callers;
	bool out_of_memory;
};

/* ---- The wire format ---- */

static size_t encode_varint(char *out, uint64_t value)
{
	size_t size = 0;

	for (; value > 0x7f; value >>= 7)
		out[size++] = (char)(value | 0x80);
	out[size] = (char)value;
	return size + 1;
}

ALWAYS_INLINE void put_varint(struct pprof *pprof, byte_buffer *out, uint64_t value)
{
	if (vec_reserve(out, LONGEST_VARINT) && out->items)
		out->count += encode_varint(out->items + out->count, value);
	else
		pprof->out_of_memory = true;
}

static void append(struct pprof *pprof, byte_buffer *out, const char *bytes, size_t size)
{
	if (!vec_reserve(out, size))
		pprof->out_of_memory = true;
	else if (size && out->items)
		out->count = (size_t)((char *)mempcpy(out->items + out->count, bytes, size) -
				      out->items);
}

static void put_number(struct pprof *pprof, byte_buffer *out, unsigned field, uint64_t value)
{
	put_varint(pprof, out, field << 3);
	put_varint(pprof, out, value);
}

static void put_bytes(struct pprof *pprof, byte_buffer *out, unsigned field, const char *bytes,
		      size_t size)
{
	put_varint(pprof, out, field << 3 | 2);
	put_varint(pprof, out, size);
	append(pprof, out, bytes, size);
}

/* Make the message of @level a field of the one around it. Level 0 is the profile. */
static void end_message(struct pprof *pprof, size_t level, unsigned field)
{
	byte_buffer *message = &pprof->messages[level], *profile = pprof->messages;

	put_bytes(pprof, message - 1, field, message->items, message->count);
	message->count = 0;
	if (level == 1 && profile->count) {
		text_bytes(pprof->text, profile->items, profile->count);
		profile->count = 0;
	}
}

/* ---- Tables ---- */

/* The id of a pair. It @is_new if it was just given one. */
static uint32_t id_in(struct pprof *pprof, struct pair_index *index, uintptr_t first,
		      uint64_t second, bool *is_new)
{
	size_t known = index->pairs.count;
	uint32_t id = pair_number(index, first, second) + 1;

	*is_new = id > known;
	pprof->out_of_memory |= !id;
	return id;
}

static uint32_t string_id(struct pprof *pprof, const char *text)
{
	bool is_new;
	uint32_t id = id_in(pprof, &pprof->strings,
			    (uintptr_t)pool_string(&pprof->lines.names, text ?: ""), 0, &is_new);

	if (is_new)
		put_bytes(pprof, pprof->messages, PROFILE_STRING, text, strlen(text ?: ""));
	return id - 1;
}

/* Addresses are link-time ones. The flags keep pprof from looking up what is there already. */
static uint32_t mapping_id(struct pprof *pprof, const struct dso *dso)
{
	byte_buffer *out = &pprof->messages[1];
	bool is_new;
	uint32_t id = id_in(pprof, &pprof->mappings, (uintptr_t)dso, 0, &is_new);

	if (!is_new)
		return id;
	put_number(pprof, out, MAPPING_ID, id);
	put_number(pprof, out, MAPPING_LIMIT, UINT64_MAX);
	put_number(pprof, out, MAPPING_FILE, string_id(pprof, dso ? dso->file->name : "[unknown]"));
	if (dso && dso->image)
		put_number(pprof, out, MAPPING_BUILD_ID,
			   string_id(pprof, build_id_text(&dso->image->build_id).text));
	for (unsigned flag = MAPPING_HAS_FUNCTIONS; flag <= MAPPING_HAS_INLINED; flag++)
		put_number(pprof, out, flag, true);
	end_message(pprof, 1, PROFILE_MAPPING);
	return id;
}

static uint32_t function_id(struct pprof *pprof, const struct function *function, const char *file)
{
	byte_buffer *out = &pprof->messages[1];
	bool is_new;
	uint32_t id =
		id_in(pprof, &pprof->functions, (uintptr_t)function, (uintptr_t)file, &is_new);

	if (!is_new)
		return id;
	put_number(pprof, out, FUNCTION_ID, id);
	put_number(pprof, out, FUNCTION_NAME, string_id(pprof, name_or_unknown(function->name)));
	put_number(pprof, out, FUNCTION_SYSTEM_NAME, string_id(pprof, function->linkage_name));
	put_number(pprof, out, FUNCTION_FILE, string_id(pprof, file));
	end_message(pprof, 1, PROFILE_FUNCTION);
	return id;
}

static uint32_t location_id(struct pprof *pprof, const struct function *function,
			    const struct line_cost *cost, uint32_t outer)
{
	byte_buffer *out = &pprof->messages[1];
	bool is_new;
	uint32_t id = id_in(pprof, &pprof->location_index, (uintptr_t)function,
			    pair_key((int32_t)outer, (int32_t)cost->place), &is_new);

	if (!is_new)
		return id;

	const struct source_place *place = &pprof->lines.places.items[cost->place];
	struct location_line line = { function_id(pprof, function, place->file), outer,
				      place->line };

	if ((pprof->out_of_memory |= !vec_push(&pprof->locations, line)))
		return id;

	uint32_t mapping = mapping_id(pprof, function->dso);

	put_number(pprof, out, LOCATION_ID, id);
	put_number(pprof, out, LOCATION_MAPPING, mapping);
	put_number(pprof, out, LOCATION_ADDRESS, cost->address);
	for (uint32_t at = id; at; at = line.outer) {
		line = pprof->locations.items[at - 1];
		put_number(pprof, out + 1, LINE_FUNCTION, line.function);
		put_number(pprof, out + 1, LINE_NUMBER, (uint64_t)line.line);
		end_message(pprof, 2, LOCATION_LINE);
	}
	end_message(pprof, 1, PROFILE_LOCATION);
	return id;
}

/* ---- Samples ---- */

static uint32_t location_in(struct pprof *pprof, uint32_t node, const struct line_cost *place)
{
	const struct node_locations *around = &pprof->nodes.items[node];

	return location_id(pprof, pprof->graph.nodes.items[node].function, place,
			   around->host != node ? around->call : 0);
}

static bool locate_calls(struct pprof *pprof)
{
	const struct call_node *nodes = pprof->graph.nodes.items;

	for (uint32_t i = 0; i < pprof->graph.nodes.count; i++) {
		struct node_locations around = { .host = i, .thread = i };

		if (nodes[i].function) {
			const struct node_locations *parent = &pprof->nodes.items[nodes[i].parent];

			around.caller = parent->host;
			around.thread = parent->thread;
			around.depth = parent->depth + (!nodes[i].inlined || !parent->depth);
			around.cut = parent->cut ?: around.depth > DEEPEST ? i : 0;
			if (nodes[nodes[i].parent].function) {
				struct line_cost place = line_of_call(&pprof->lines, &nodes[i]);

				around.call = location_in(pprof, nodes[i].parent, &place);
				around.host = nodes[i].inlined ? parent->host : i;
			}
		}
		if (pprof->out_of_memory || !vec_push(&pprof->nodes, around))
			return false;
	}
	return true;
}

/* Gives the size of the calls that lead to the real frame @node, which end `bytes`. */
static uint32_t list_callers(struct pprof *pprof, uint32_t node)
{
	const struct node_locations *nodes = pprof->nodes.items;
	struct callers *callers = &pprof->callers;
	uint32_t depth = nodes[node].depth, shared = depth;

	for (; shared > 1 && (shared > callers->depth || callers->levels[shared].node != node);
	     node = nodes[node].caller)
		callers->levels[shared--].node = node;
	for (callers->depth = depth; shared < depth; shared++) {
		char call[LONGEST_VARINT];
		size_t size = encode_varint(call, nodes[callers->levels[shared + 1].node].call);

		callers->levels[shared + 1].size = callers->levels[shared].size + (uint32_t)size;
		memcpy(callers->bytes + sizeof callers->bytes - callers->levels[shared + 1].size,
		       call, size);
	}
	return callers->levels[depth].size;
}

static void make_label(struct pprof *pprof, uint32_t thread)
{
	pprof->label.count = 0;
	put_number(pprof, &pprof->label, LABEL_KEY, string_id(pprof, "thread"));
	put_number(pprof, &pprof->label, LABEL_TEXT,
		   string_id(pprof, name_or_unknown(pprof->graph.nodes.items[thread].comm)));
}

static void put_samples(struct pprof *pprof)
{
	static const struct function deeper = { .name = "[deeper]" };
	const char *end = pprof->callers.bytes + sizeof pprof->callers.bytes;
	byte_buffer *out = &pprof->messages[1];

	for (uint32_t node, thread = 0;
	     !pprof->out_of_memory && (node = next_line_costs(&pprof->lines));) {
		const struct node_locations *around = &pprof->nodes.items[node];
		uint32_t size = list_callers(pprof, around->cut ?: around->host);

		if (thread != around->thread)
			make_label(pprof, thread = around->thread);

		uint32_t cut =
			around->cut ? location_id(pprof, &deeper, &(struct line_cost){ 0 }, 0) : 0;

		vec_foreach (cost, &pprof->lines.costs) {
			put_varint(pprof, out + 1, location_in(pprof, node, cost));
			if (cut)
				put_varint(pprof, out + 1, cut);
			append(pprof, out + 1, end - size, size);
			end_message(pprof, 2, SAMPLE_LOCATIONS);
			put_number(pprof, out, SAMPLE_VALUES, cost->instructions);
			put_bytes(pprof, out, SAMPLE_LABEL, pprof->label.items, pprof->label.count);
			end_message(pprof, 1, PROFILE_SAMPLE);
		}
	}
}

/* pprof takes the first mapping for the program. That is the one which has `main`. */
static void put_heading(struct pprof *pprof)
{
	string_id(pprof, "");
	put_number(pprof, &pprof->messages[1], TYPE_NAME, string_id(pprof, "instructions"));
	put_number(pprof, &pprof->messages[1], TYPE_UNIT, string_id(pprof, "count"));
	end_message(pprof, 1, PROFILE_SAMPLE_TYPE);
	vec_foreach (function, &pprof->graph.sink.stacks.finder.functions)
		if (!strcmp((*function)->name, "main") || !strcmp((*function)->name, "main.main"))
			mapping_id(pprof, (*function)->dso);
}

static bool print(struct pprof *pprof)
{
	if (!graph_lines_init(&pprof->lines, &pprof->graph))
		return false;
	put_heading(pprof);
	if (!locate_calls(pprof))
		return false;
	put_samples(pprof);
	return !pprof->out_of_memory && graph_lines_had_memory(&pprof->lines);
}

struct auxflow_summary *write_pprof(const struct export *export, struct auxflow_error *error)
{
	struct pprof pprof = { .text = export->text };
	struct auxflow_summary *summary =
		make_call_graph(&pprof.graph, export, RUNS_BY_NODE, error);

	summary = summary_if(summary, summary && (!pprof.graph.runs.count || print(&pprof) ||
						  fail_memory(error)));
	graph_lines_deinit(&pprof.lines);
	call_graph_deinit(&pprof.graph);
	pair_index_free(&pprof.strings);
	pair_index_free(&pprof.mappings);
	pair_index_free(&pprof.functions);
	pair_index_free(&pprof.location_index);
	vec_free(&pprof.locations);
	vec_free(&pprof.nodes);
	vec_free(&pprof.label);
	for (size_t i = 0; i < ARRAY_COUNT(pprof.messages); i++)
		vec_free(&pprof.messages[i]);
	return summary;
}
