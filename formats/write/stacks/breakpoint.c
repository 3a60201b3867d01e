#include "formats/write/stacks/breakpoint.h"

#include "decoder/calls/choice.h"

enum {
	MOST_LINES = 64 /* of the calls that are inlined at one address */
};

bool breakpoint_init(struct breakpoint *point, struct auxflow_code *store, const char *text,
		     bool no_inline)
{
	const char *colon = strrchr(text, ':');
	bool is_line = colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")];

	*point = (struct breakpoint){ .text = text };
	if (is_line) {
		while (!strncmp(point->text, "./", 2))
			point->text += 2;
		point->file_length = (size_t)(colon - point->text);
		point->line = (int)MIN(strtoul(colon + 1, NULL, 10), INT_MAX);
	}
	return function_finder_init(&point->finder, store,
				    (struct call_options){ point->file_length ? NULL : text,
							   no_inline, false }) &&
	       path_cache_init(&point->paths, 1);
}

void breakpoint_deinit(struct breakpoint *point)
{
	function_finder_deinit(&point->finder);
	path_cache_deinit(&point->paths);
	index_map_free(&point->nodes);
}

/* Whether the first @length bytes of @name are the last parts of the file's path. */
static bool names_file(const char *name, size_t length, const char *folder, const char *file)
{
	size_t size = strlen(file);

	if (length > size)
		return folder && name[length - size - 1] == '/' &&
		       !memcmp(name + length - size, file, size) &&
		       names_file(name, length - size - 1, NULL, folder);
	return !memcmp(file + size - length, name, length) &&
	       (length == size || file[size - length - 1] == '/');
}

static bool is_of_line(struct breakpoint *point, struct image *image, uint64_t link_address)
{
	struct source_line lines[MOST_LINES];
	size_t count = source_lines_at(point->finder.store, image, link_address, lines, MOST_LINES);

	for (const struct source_line *line = lines; line < lines + count; line++) {
		if (line->line <= 0 ||
		    !names_file(point->text, point->file_length, line->folder, line->file))
			continue;
		if (line->line == point->line)
			return true;
		if (!point->nearest_line ||
		    abs(line->line - point->line) < abs(point->nearest_line - point->line))
			point->nearest_line = line->line;
	}
	return false;
}

static uint32_t search_node(struct breakpoint *point, const struct view *view,
			    const struct step *step)
{
	struct auxflow_code *store = point->finder.store;
	const struct node *node = &store->graph.nodes[step->node];
	struct location start = view_locate(view, store, step->ip);
	struct image *image = start.dso ? start.dso->image : NULL;
	uint16_t offsets[MAX_NODE_INSTRUCTIONS + 1];

	if (point->file_length && !(image && source_is_described(store, image)))
		return 0;
	node_offsets(&store->graph, node, offsets);
	for (unsigned i = 0; i < node->instructions; i++) {
		struct found_site found =
			point->file_length ? (struct found_site){ 0 }
					   : find_site(&point->finder, view, step->ip + offsets[i]);

		if (point->file_length
			    ? is_of_line(point, image, start.link_address + offsets[i])
			    : (found.is_entry && found.site.code->is_chosen) ||
				      (found.site.inlined && found.site.inlined->is_inside_chosen))
			return offsets[i] + 1U;
	}
	return 0;
}

uint64_t breakpoint_in_step(struct breakpoint *point, const struct view *view,
			    const struct step *step)
{
	if (!point->finder.store->graph.nodes[step->node].instructions)
		return 0;

	uint32_t place = index_map_get(&point->nodes, step->node);

	if (place == NO_INDEX) {
		place = search_node(point, view, step);
		point->finder.out_of_memory |= !index_map_put(&point->nodes, step->node, place);
	}
	return place ? step->ip + place - 1 : 0;
}

static NOINLINE bool learn_path(struct breakpoint *point, const struct view *view,
				const struct step *key)
{
	struct step steps[MAX_GROUP_STEPS] = { *key };
	size_t count = key->group ? path_expand(&point->finder.store->graph, key, true, steps) : 1;
	struct known_path *known = path_cache_add(&point->paths, key, "", 0);
	bool reaches = false;

	while (count && !reaches)
		reaches = breakpoint_in_step(point, view, &steps[--count]);
	if (known)
		known->flag = reaches;
	point->finder.out_of_memory |= !known;
	return reaches;
}

const struct step *breakpoint_in_span(struct breakpoint *point, const struct span_view *span)
{
	for (const struct step *step = span->steps.end; step > span->steps.first;) {
		struct step key = *--step;

		key.to = 0;

		const struct known_path *known = path_slot(&point->paths, &key);

		if (path_is_known(known, &key) ? known->flag
					       : learn_path(point, &span->context->view, &key))
			return step;
	}
	return NULL;
}

bool breakpoint_is_at(const struct breakpoint *point, const struct source_frame *frame)
{
	return !point->file_length
		       ? frame->function->is_chosen
		       : frame->file && frame->line == point->line &&
				 names_file(point->text, point->file_length, NULL, frame->file);
}

bool breakpoint_fail(const struct breakpoint *point, const struct history *history,
		     struct auxflow_error *error)
{
	const char *capture_name = history->capture->name;

	if (!point->file_length)
		return check_choice(&point->finder, history, error) &&
		       fail(error, AUXFLOW_ERROR_OPTION,
			    "%s: '%.200s' ran, but was called before the trace or the filters "
			    "begin; give a time or one of its lines",
			    capture_name, point->text);
	if (point->nearest_line)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "%s: no code of %.200s ran; the nearest line that did is %d",
			    capture_name, point->text, point->nearest_line);
	return fail(error, AUXFLOW_ERROR_OPTION,
		    "%s: no code of %.*s ran that has debug information; 'auxflow stats --by file' "
		    "lists the files that did",
		    capture_name, (int)MIN(point->file_length, 200), point->text);
}
