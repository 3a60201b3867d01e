/* One HTML page that needs no network. Names are data, and reach the page only as text nodes. */
#include "decoder/base/string_pool.h"
#include "formats/base/escape.h"
#include "formats/write/stacks/flame_page.h"
#include "formats/write/stacks/weights.h"
#include "formats/write/stacks/writers.h"

#include <inttypes.h>

/* The stacks of one capture or two, whose names are pooled so that equal ones join. */
struct flames {
	struct export export; /* first, so that a pointer to it is one to the whole */
	int side;
	bool compares;
	struct tree tree;
	struct string_pool labels; /* a letter for the origin, and the name */
	struct index_map label_index;
	VEC(const char *) known_labels;
	VEC(uint32_t) copies;
};

/* The page has the same letters. */
static char origin_of(const struct tree_node *node)
{
	const char *suffix = frame_suffix(node);
	const struct dso *dso = node->function ? node->function->dso : NULL;
	const char *slash = dso ? strrchr(dso->file->name, '/') : NULL;

	if (*suffix)
		return suffix[2];
	if (!dso)
		return 't';
	return !slash || strstr(slash, ".so.") || !strcmp(strrchr(slash, '.') ?: "", ".so") ? 'l'
											    : 'p';
}

static const char *label_of(struct flames *flames, const struct tree_node *node)
{
	const char **known = vec_find(&flames->known_labels, &flames->label_index,
				      (uintptr_t)node->function ?: (uintptr_t)node->name);
	const char *name = node->function ? node->function->short_name : node->name;
	char *text;

	if (known)
		return *known;
	if (asprintf(&text, "%c%s", origin_of(node), *name ? name : "[unknown]") < 0)
		return NULL;
	known = vec_add(&flames->known_labels, &flames->label_index,
			(uintptr_t)node->function ?: (uintptr_t)node->name,
			pool_string(&flames->labels, text));
	free(text);
	return known && !flames->labels.out_of_memory ? *known : NULL;
}

/* Two builds can have different names, so a comparison has no level for the threads. */
static bool add_tree(const struct export *export, const struct tree *tree)
{
	struct flames *flames = (struct flames *)export;

	index_map_clear(&flames->label_index);
	flames->known_labels.count = flames->copies.count = 0;
	vec_foreach (node, &tree->nodes) {
		uint32_t copy = 0;

		if (node > tree->nodes.items && (node->parent || !flames->compares)) {
			const char *label = label_of(flames, node);

			if (!label ||
			    !(copy = tree_child(&flames->tree, flames->copies.items[node->parent],
						NULL, label)))
				return false;
		}
		tree_weights(&flames->tree, copy)[flames->side] +=
			*tree_weights(tree, (uint32_t)(node - tree->nodes.items));
		if (!vec_push(&flames->copies, copy))
			return false;
	}
	return true;
}

/* As a JSON string with no <, so that it cannot end its script element. */
static void print_string(struct text_out *text, const char *name)
{
	text_print(text, "\"");
	for (size_t length; *name; name += length) {
		length = strcspn(name, "<");

		char *out = text_room(text, escaped_size(length) + sizeof "\\u003c");

		if (!out)
			return;

		size_t inner = (size_t)(escape(out, name, length, AUXFLOW_JSON) - out) - 2;

		memmove(out, out + 1, inner); /* without its quotes */
		text_took(text, stpcpy(out + inner, name[length] ? "\\u003c" : ""));
		length += name[length] != 0;
	}
	text_print(text, "\"");
}

static void print_settings(const struct flames *flames, const struct export *sides)
{
	const struct auxflow_output *output = sides->output;
	struct text_out *text = sides->text;

	text_print(text, "%s{\"unit\": \"%s\", \"inverted\": %s, \"title\": ", flame_page_start,
		   !output->by_time                             ? "instructions"
		   : split_counts_ticks(&sides->capture->split) ? "ticks"
								: "ns",
		   output->inverted ? "true" : "false");
	print_string(text, output->title ?: "");
	text_print(text, ", \"function\": ");
	print_string(text, sides->options->function ?: "");
	text_print(text, ", \"captures\": [");
	for (int side = 0; side <= flames->compares; side++) {
		const char *name = sides[side].capture->recorded.name;

		text_print(text, "%s", side ? ", " : "");
		print_string(text, name);
	}
	text_print(text, "]");
}

static bool print(struct flames *flames, const struct export *sides)
{
	struct text_out *text = sides->text;
	struct index_map labels = { 0 };
	size_t depth = 0;
	bool made = tree_sort(&flames->tree);

	print_settings(flames, sides);
	text_print(text, ", \"names\": [\n\"tall\"");
	vec_foreach (label, &flames->labels.strings) {
		text_print(text, ",\n");
		print_string(text, *label);
		made = made &&
		       index_map_put(&labels, (uintptr_t)*label, (uint32_t)labels.count + 1);
	}
	text_print(text, "], \"frames\": [[0,0,0,0]");
	for (uint32_t at = 0; made && (at = tree_next(&flames->tree, at, true, &depth));) {
		const struct tree_node *node = &flames->tree.nodes.items[at];

		text_print(text, ",\n[%zu,%u,%" PRIu64, depth,
			   index_map_get(&labels, (uintptr_t)node->name),
			   tree_weights(&flames->tree, at)[flames->compares]);
		if (flames->compares)
			text_print(text, ",%" PRIu64, *tree_weights(&flames->tree, at));
		text_print(text, "]");
	}
	text_print(text, "]}\n%s", flame_page_end);
	index_map_free(&labels);
	return made;
}

static bool write(const struct export *sides, bool compares, struct auxflow_summary **summaries,
		  struct auxflow_error *error)
{
	struct flames flames = { .compares = compares };
	bool made = tree_reset(&flames.tree, 1U + compares) || fail_memory(error);

	for (; made && flames.side <= compares; flames.side++) {
		flames.export = sides[flames.side];
		summaries[flames.side] = weigh_stacks(&flames.export, true, add_tree, error);
		made = summaries[flames.side];
	}
	made = made && (print(&flames, sides) || fail_memory(error));
	tree_deinit(&flames.tree);
	string_pool_deinit(&flames.labels);
	index_map_free(&flames.label_index);
	vec_free(&flames.known_labels);
	vec_free(&flames.copies);
	return made;
}

struct auxflow_summary *write_flame_graph(const struct export *export, struct auxflow_error *error)
{
	struct auxflow_summary *summary = NULL;
	bool written = write(export, false, &summary, error);

	return summary_if(summary, written);
}

bool write_flame_diff(const struct export sides[2], struct auxflow_summary *summaries[2],
		      struct auxflow_error *error)
{
	return write(sides, true, summaries, error);
}
