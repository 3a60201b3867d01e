/* One HTML page that needs no network. Names are data, and reach the page only as text nodes. */
#include "formats/base/escape.h"
#include "formats/write/stacks/weights.h"
#include "formats/write/stacks/writers.h"

#include <inttypes.h>

static const char page_start[] =
	"<!doctype html>\n"
	"<html lang=en><meta charset=utf-8><title>Flame graph</title>\n"
	"<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
	"style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
	"<style>\n"
	"body { margin: 0; font: 13px system-ui, sans-serif; color: #111; background: #fff }\n"
	"header { position: sticky; top: 0; z-index: 1; background: #fff; padding: 8px }\n"
	"#status { display: block; margin-top: 6px; white-space: nowrap; overflow: hidden }\n"
	"#graph { position: relative; margin: 0 8px }\n"
	"#graph div { position: absolute; height: 17px; line-height: 17px; text-indent: 3px;\n"
	"  overflow: hidden; white-space: nowrap; cursor: pointer; box-shadow: inset -1px 0 #fff "
	"}\n"
	"#graph .match { background: #d9a7ff !important }\n"
	"</style>\n"
	"<header><input id=search type=search placeholder=Search aria-label=Search>\n"
	"<button id=reset>Reset zoom</button> <span id=matched></span><span "
	"id=status></span></header>\n"
	"<div id=graph></div>\n"
	"<script id=data type=application/json>\n";

static const char page_end[] =
	"</script>\n"
	"<script>\n"
	"const $ = id => document.getElementById(id);\n"
	"const data = JSON.parse($('data').textContent), path = [];\n"
	"const frames = data.frames.map(([depth, index, own]) => {\n"
	"  const frame = { depth, name: data.names[index], total: own, parent: path[depth - 1] };\n"
	"  return path[depth] = frame;\n"
	"});\n"
	"for (let i = frames.length; --i;) frames[i].parent.total += frames[i].total;\n"
	"for (const frame of frames) {\n"
	"  frame.left = frame.free = frame.parent ? frame.parent.free : 0;\n"
	"  if (frame.parent) frame.parent.free += frame.total;\n"
	"}\n"
	"const share = total => (100 * total / (frames[0].total || 1)).toFixed(2) + '%';\n"
	"const describe = frame =>\n"
	"  `${frame.name}: ${frame.total.toLocaleString('en')} ${data.unit}, "
	"${share(frame.total)}`;\n"
	"function colour(name) {\n"
	"  const hash = [...name].reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 997, 0);\n"
	"  const hue = name.endsWith('_[k]') ? 190 : name.endsWith('_[j]') ? 90 : 10;\n"
	"  return `hsl(${hue + hash % 40} 85% ${66 + hash % 11}%)`;\n"
	"}\n"
	"let focus = frames[0];\n"
	"function draw() {\n"
	"  const query = $('search').value, boxes = document.createDocumentFragment();\n"
	"  let matched = 0, deepest = 0;\n"
	"  for (const frame of frames) {\n"
	"    const matches = query !== '' && frame.name.includes(query);\n"
	"    frame.inMatch = matches || frame.parent?.inMatch;\n"
	"    if (matches && !frame.parent?.inMatch) matched += frame.total;\n"
	"    const left = Math.max(frame.left - focus.left, 0) / focus.total;\n"
	"    const right = Math.min((frame.left + frame.total - focus.left) / focus.total, 1);\n"
	"    if (!(right - left > 0.0005)) continue;\n"
	"    const box = boxes.appendChild(document.createElement('div'));\n"
	"    box.textContent = frame.name;\n"
	"    box.className = matches ? 'match' : '';\n"
	"    box.style.cssText = `left: ${100 * left}%; width: ${100 * (right - left)}%;\n"
	"      top: ${18 * frame.depth}px; background: ${colour(frame.name)}`;\n"
	"    box.onmouseenter = () => $('status').textContent = describe(frame);\n"
	"    box.onclick = () => { focus = frame; draw(); };\n"
	"    deepest = Math.max(deepest, frame.depth);\n"
	"  }\n"
	"  $('graph').replaceChildren(boxes);\n"
	"  $('graph').style.height = 18 * (deepest + 1) + 'px';\n"
	"  $('matched').textContent = query && 'Matched: ' + share(matched);\n"
	"  $('status').textContent = describe(focus);\n"
	"}\n"
	"$('search').oninput = draw;\n"
	"$('reset').onclick = () => { focus = frames[0]; draw(); };\n"
	"draw();\n"
	"</script>\n";

/* As a JSON string with no <, so that it cannot end its script element. */
static void print_name(struct text_out *text, const struct tree_node *node)
{
	const char *name = node->function  ? node->function->short_name
			   : node->name[0] ? node->name
					   : "[unknown]";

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
	text_print(text, "%s\"", frame_suffix(node));
}

static bool print(const struct export *export, const struct tree *tree)
{
	struct text_out *text = export->text;
	struct index_map names = { 0 };
	size_t depth = 0;
	bool made = true;

	text_print(text, "%s{\"unit\": \"%s\", \"names\": [", page_start,
		   export->output->by_time ? "ns" : "instructions");
	vec_foreach (node, &tree->nodes) {
		if (!made || index_map_get(&names, (uintptr_t)node->name) != NO_INDEX)
			continue;
		text_print(text, "%s\n", names.count ? "," : "");
		print_name(text, node);
		made = index_map_put(&names, (uintptr_t)node->name, (uint32_t)names.count);
	}
	text_print(text, "], \"frames\": [[0,0,0]");
	for (uint32_t at = 0; made && (at = tree_next(tree, at, true, &depth));)
		text_print(text, ",\n[%zu,%u,%" PRIu64 "]", depth,
			   index_map_get(&names, (uintptr_t)tree->nodes.items[at].name),
			   tree->nodes.items[at].weight[0]);
	text_print(text, "]}\n%s", page_end);
	index_map_free(&names);
	return made;
}

struct auxflow_summary *write_flame_graph(const struct export *export, struct auxflow_error *error)
{
	return weigh_stacks(export, true, print, error);
}
