/* One line for each stack, as flamegraph.pl and speedscope read them. */
#include "formats/base/escape.h"
#include "formats/base/numbers.h"
#include "formats/write/stacks/weights.h"
#include "formats/write/stacks/writers.h"

/* Append the frame's name and a semicolon. One inside the name becomes a colon. */
static bool add_frame(byte_buffer *path, const struct tree_node *node)
{
	const char *name = node->name[0] ? node->name : "[unknown]";
	size_t length = strlen(name);

	if (!vec_reserve(path, escaped_size(length) + sizeof "_[k];") || !path->items)
		return false;

	char *start = path->items + path->count, *end = escape(start, name, length, AUXFLOW_TEXT);

	while ((start = memchr(start, ';', (size_t)(end - start))))
		*start = ':';
	path->count = (size_t)(stpcpy(stpcpy(end, frame_suffix(node)), ";") - path->items);
	return true;
}

static bool print(const struct export *export, const struct tree *tree)
{
	byte_buffer path = { 0 };
	VEC(size_t) lengths = { 0 }; /* of the path, at each depth */
	size_t depth = 0;
	bool made = vec_push(&lengths, 0);

	for (uint32_t at = 0; made && (at = tree_next(tree, at, true, &depth));) {
		const struct tree_node *node = &tree->nodes.items[at];

		lengths.count = depth;
		path.count = *vec_last(&lengths);
		made = add_frame(&path, node) && vec_push(&lengths, path.count);

		char *out = made && *tree_weights(tree, at)
				    ? text_room(export->text, path.count + LONGEST_NUMBER)
				    : NULL;

		if (!out)
			continue;
		out = stpcpy(mempcpy(out, path.items, path.count - 1), " ");
		text_took(export->text,
			  stpcpy(put_decimal(out, (int64_t)*tree_weights(tree, at)), "\n"));
	}
	vec_free(&path);
	vec_free(&lengths);
	return made;
}

struct auxflow_summary *write_folded(const struct export *export, struct auxflow_error *error)
{
	return weigh_stacks(export, false, print, error);
}
