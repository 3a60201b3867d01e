#include "code/code.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "code/filter.h"
#include "code/stubs.h"
#include "encode/options.h"

static const struct run *first_run;
static struct text *texts; /* one for each run */

struct text text_of(const struct run *run)
{
	struct text text = texts[run - first_run];
	text.slide = text.mapping->address - text.image->segments.items->address;
	return text;
}

static void read_texts(struct run *runs)
{
	first_run = runs;
	texts = allocate(options.run_count, sizeof(*texts));
	for (size_t i = 0; i < options.run_count; i++) {
		struct mapping *mapping = runs[i].mappings.items;
		if (runs[i].mappings.count != 1)
			die_usage("--code and filters need static programs, and %s is none",
				  options.runs[i]);
		char *file = format_string("%s/%s", options.symfs, mapping->path);
		const struct image *image = image_open(file, mapping->path);
		free(file);
		if (!image->segments.count || mapping->file_offset > image->content.size)
			die("%s is not the file that ran", mapping->path);
		texts[i] = (struct text){
			.mapping = mapping,
			.image = image,
			.bytes = image->content.data + mapping->file_offset,
			.size = MIN(mapping->size, image->content.size - mapping->file_offset),
		};
	}
}

void rename_mapping(struct mapping *mapping, char *path)
{
	free(mapping->path);
	mapping->path = path;
}

static void place_under_root(struct mapping *mapping)
{
	struct stat status;
	rename_mapping(mapping, format_string("%s%s", options.root, mapping->path));
	if (!stat(mapping->path, &status)) {
		mapping->device = status.st_dev;
		mapping->inode = status.st_ino;
	}
}

void code_prepare(struct run *runs)
{
	bool has_filter = options.filter || options.stop;
	if (options.code >= CODE_JIT || has_filter)
		read_texts(runs);
	for (size_t i = 0; i < options.run_count; i++) {
		vec_foreach (mapping, &runs[i].mappings) {
			if (options.root)
				place_under_root(mapping);
			if (options.code == CODE_VDSO)
				rename_mapping(mapping, format_string("[vdso]"));
			if (options.code == CODE_JIT)
				rename_mapping(mapping, format_string("//anon"));
			if (options.no_build_ids || options.code == CODE_JIT ||
			    options.code == CODE_TRAMPOLINE)
				mapping->build_id.size = 0;
		}
	}
	if (options.code >= CODE_KERNEL)
		kernel_prepare(runs);
	if (has_filter)
		filter_prepare(runs);
	stubs_prepare(runs->arch);
}

void code_load(struct moment *at, const struct run *run, const struct run *previous)
{
	if (options.code >= CODE_KERNEL) {
		kernel_load(at, run, previous);
		return;
	}
	vec_foreach (mapping, &run->mappings) {
		at->time += RECORD_TICKS;
		emit_mmap(at, mapping);
	}
	stubs_load(at);
	if (options.code == CODE_JIT)
		jit_load(at, run, previous);
}
