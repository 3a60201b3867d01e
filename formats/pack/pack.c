#include "formats/pack/pack.h"

#include "decoder/code/dwarf/debug_files.h"
#include "decoder/code/find/kernel_objects.h"
#include "decoder/code/store_problems.h"
#include "formats/pack/staging.h"

static bool put_image(struct staging *staging, const char *name, const struct image *image)
{
	return !image ||
	       (image->file ? staging_copy_code(staging, name, image->file)
			    : staging_write(staging, name, image_bytes(image, 0, image->size),
					    image->size));
}

static bool fail_name(struct staging *staging, const char *name)
{
	return fail(staging->error, AUXFLOW_ERROR_WRITE, "the path %s is too long to pack", name);
}

struct packed_program {
	struct staging *staging;
	const char *name;
};

static bool put_part(void *context, const char *suffix, const struct image *part)
{
	const struct packed_program *program = context;
	char path[PATH_MAX];

	return path_format(path, "%s%s", program->name, suffix)
		       ? put_image(program->staging, path, part)
		       : fail_name(program->staging, program->name);
}

/* Split and shared DWARF goes beside @name, which is @image or its debug file in the pack. */
static bool put_dwarf_parts(struct staging *staging, const char *name, struct auxflow_code *store,
			    struct image *image)
{
	pthread_mutex_lock(&store->lock);

	bool put = !image || each_dwarf_part(store, image, put_part,
					     &(struct packed_program){ staging, name });

	pthread_mutex_unlock(&store->lock);
	return put;
}

static bool put_recording(struct staging *staging, const struct capture *capture)
{
	unsigned records = 0;

	vec_foreach (file, &capture->files) {
		char name[32] = "data";

		if (file->content == CONTENT_RECORDS)
			snprintf(name, sizeof name, "data.%u", records++);
		if (file->content != CONTENT_TRACE &&
		    !staging_copy(staging, name, file->fd, file->name))
			return false;
	}
	return true;
}

static bool put_kernel(struct staging *staging, struct auxflow_code *store,
		       const struct kernel_files *files)
{
	if (files->kcore)
		return put_image(staging, "kcore_dir/kcore", files->kcore) &&
		       put_image(staging, "kcore_dir/kallsyms", files->kallsyms) &&
		       put_image(staging, "kcore_dir/modules", files->modules);
	vec_foreach (module, &files->modules_found) {
		char name[PATH_MAX], path[PATH_MAX];

		if (module->text && module_file_name(name, module->file) &&
		    path_under(path, BINARY_CACHE, name) &&
		    !put_image(staging, path, module->object))
			return false;
	}
	return put_image(staging, BINARY_CACHE "/vmlinux", files->vmlinux) &&
	       put_dwarf_parts(staging, BINARY_CACHE "/vmlinux", store, files->vmlinux) &&
	       put_image(staging, BINARY_CACHE "/kallsyms", files->kallsyms);
}

/* A cached kcore stays one, so that the pack trusts it no further than this search did. */
static bool put_cached_kcore(struct staging *staging, const struct kernel_files *files)
{
	const struct image *images[] = { files->kcore, files->kallsyms, files->modules };
	const char *names[] = { "kcore", "kallsyms", "modules" };
	char path[PATH_MAX];

	for (size_t i = 0; i < ARRAY_COUNT(images); i++) {
		path_format(path, "[kernel.kcore]/%s/0/%s",
			    build_id_text(&files->main->file->build_id).text, names[i]);
		if (!put_image(staging, path, images[i]))
			return false;
	}
	return true;
}

static bool put_source(struct staging *staging, struct auxflow_code *store, const struct dso *dso)
{
	const struct code_file *file = dso->file;
	char code[PATH_MAX], debug[PATH_MAX];

	if (dso->names && file->kind == CODE_ANONYMOUS) {
		path_format(code, BINARY_CACHE PERF_MAP_PATH, file->pid);
		return put_image(staging, code, dso->names);
	}
	if (!dso->image)
		return true;

	const struct build_id *id = file->namesakes && namesakes_of(dso)->ids.count
					    ? &dso->image->build_id
					    : &file->build_id;

	if (path_by_build_id(code, "", id, file->kind == CODE_VDSO ? "/vdso" : "/elf"))
		path_by_build_id(debug, "", id, "/debug");
	else if (!path_under(code, BINARY_CACHE, file->name) ||
		 !path_format(debug, "%s.debug", code))
		return fail_name(staging, file->name);

	const struct image *separate = store_debug_image(store, dso->image);

	return put_image(staging, code, dso->apk ?: dso->image) &&
	       put_image(staging, debug, separate) &&
	       put_dwarf_parts(staging, separate ? debug : code, store, dso->image);
}

static bool put_perf(struct staging *staging, struct history *history)
{
	const struct kernel_files *kernel = &history->kernel;

	vec_foreach (file, &history->capture->code_files)
		if (file->path)
			return fail(
				staging->error, AUXFLOW_ERROR_UNSUPPORTED,
				"a pack cannot say at which address %s lies; leave out --image, "
				"and copy that file with its option",
				file->path);
	/* By this folder, a pack that has a kcore_dir is told from perf's own. */
	if (!put_recording(staging, history->capture) ||
	    !staging_write(staging, BINARY_CACHE "/build_id_list", "", 0))
		return false;
	for (size_t i = 0; i < history->dso_count; i++) {
		struct dso *dso = &history->dsos[i];

		store_find(history->store, dso);
		if (!dso->in_kernel && !put_source(staging, history->store, dso))
			return false;
	}
	return (kernel->kcore_is_cached ? put_cached_kcore(staging, kernel)
					: put_kernel(staging, history->store, kernel)) &&
	       store_is_sound(history->store, history->dsos, history->dso_count, staging->error);
}

static bool is_inside(const char *folder, const char *path)
{
	char within[PATH_MAX];
	size_t length = strlen(folder);

	return !strncmp(path, folder, length) &&
	       (path[length] == '/' || folder[length - 1] == '/') &&
	       path_format(within, "/%s", path + length) && !strstr(within, "/../");
}

/* A snapshot's folder is a pack already, unless it names files elsewhere. */
static bool put_snapshot(struct staging *staging, const struct capture *capture)
{
	const char *outside = NULL;

	vec_foreach (file, &capture->files)
		if (!is_inside(capture->folder, file->name))
			outside = file->name;
	vec_foreach (file, &capture->code_files)
		if (file->name[0] == '/' || !is_inside(capture->folder, file->path))
			outside = file->path;
	if (outside)
		return fail(staging->error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s names %s, which is outside it; move the file in and correct the "
			    ".ini file",
			    capture->name, outside);
	return staging_copy_tree(staging, capture->folder);
}

bool write_pack(struct history *history, const char *folder, struct auxflow_error *error)
{
	struct staging staging;

	if (history->capture->is_bare)
		return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s is a bare buffer, which a pack cannot describe; copy it with its "
			    "images and options",
			    history->capture->name);
	return staging_begin(&staging, folder, error) &&
	       staging_end(&staging, capture_is_perf(history->capture)
					     ? put_perf(&staging, history)
					     : put_snapshot(&staging, history->capture));
}
