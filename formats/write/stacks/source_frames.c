#include "formats/write/stacks/source_frames.h"

static bool add(source_frame_list *frames, struct string_pool *paths,
		const struct function *function, struct source_line line)
{
	return vec_push(frames,
			(struct source_frame){ function, pool_path(paths, line.folder, line.file),
					       line.line }) &&
	       !paths->out_of_memory;
}

bool add_source_frames(source_frame_list *frames, struct function_finder *finder,
		       struct string_pool *paths, const struct view *view, uint64_t address)
{
	struct site site = find_site(finder, view, address).site;
	struct location location = view_locate(view, finder->store, address);
	struct image *image = location.dso ? location.dso->image : NULL;
	const struct inlined_source *source = NULL;
	struct source_line line = { 0 };

	if (image && source_is_described(finder->store, image)) {
		source_lines_at(finder->store, image, location.link_address, &line, 1);
		source = source_inlined_at(finder->store, image, location.link_address,
					   &(uint64_t){ 0 });
	}
	/* The finder has a call for each of these, or none if it leaves them out. */
	for (; source; source = source->caller) {
		if (site.inlined && !add(frames, paths, site.inlined->function, line))
			return false;
		site.inlined = site.inlined ? site.inlined->caller : NULL;
		line = source->site;
	}
	return add(frames, paths, site.code, line) && !finder->out_of_memory;
}

void print_source_frame_json(struct text_out *text, const struct source_frame *frame)
{
	text_print(text, "\"function\": ");
	text_json(text, name_or_unknown(frame->function->name));
	text_print(text, ", \"file\": ");
	text_json(text, frame->file);
	if (frame->file && frame->line > 0)
		text_print(text, ", \"line\": %d", frame->line);
	else
		text_print(text, ", \"line\": null");
}
