#include "decoder/code/find/kernel_objects.h"

#include <dirent.h>
#include <errno.h>

enum {
	DEEPEST_MODULE = 10
};

typedef VEC(char *) path_list;

bool find_vmlinux(struct auxflow_code *store, struct kernel_files *files,
		  bool (*try)(struct kernel_files *files, struct image *vmlinux))
{
	const char *release = files->main->capture->kernel_release ?: "";
	const char *starts[] = { "/boot/vmlinux-", SYSTEM_DEBUG_FOLDER "/boot/vmlinux-" };
	char name[PATH_MAX], path[PATH_MAX];

	vec_foreach (folder, &store->symfs) {
		if (path_under(path, *folder, "vmlinux") && try(files, store_open(store, path)))
			return true;
		for (size_t i = 0; i < ARRAY_COUNT(starts); i++)
			if (path_format(name, "%s%s", starts[i], release) &&
			    path_under(path, *folder, name) && try(files, store_open(store, path)))
				return true;
	}
	return false;
}

/* perf names a module "[NAME]" if it did not find its file, and that may be compressed. */
bool module_file_name(char name[PATH_MAX], const struct code_file *file)
{
	const char *start = basename(file->name) + (file->name[0] == '[');

	return path_format(name, "%.*s.ko", (int)strcspn(start, ".]"), start);
}

/* A module's name has underscores for the dashes of its file. */
static bool is_same_name(const char *a, const char *b)
{
	for (; *a && (*a == '-' ? '_' : *a) == (*b == '-' ? '_' : *b); a++)
		b++;
	return *a == *b;
}

/* Links to folders are not followed: those in lib/modules lead to the kernel's sources. */
static bool list_folder(path_list *paths, const char *folder, unsigned depth)
{
	DIR *stream = opendir(folder);
	bool listed = stream || errno != ENOMEM;
	char path[PATH_MAX];

	for (const struct dirent *entry; stream && listed && (entry = readdir(stream));) {
		const char *ending = strrchr(entry->d_name, '.');

		if (entry->d_name[0] == '.' || !path_under(path, folder, entry->d_name))
			continue;
		if (ending && !strcmp(ending, ".ko"))
			listed = vec_reserve(paths, 1) &&
				 (paths->items[paths->count] = strdup(path)) && ++paths->count;
		else if (depth && (entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN))
			listed = list_folder(paths, path, depth - 1);
	}
	if (stream)
		closedir(stream);
	return listed;
}

DEFINE_ORDER(compare_paths, char *, strcmp(*a, *b))

static bool list_root(path_list *paths, const char *root)
{
	static const char *const folders[] = { "", "lib/modules", "vendor/lib/modules",
					       "system/lib/modules", "usr/lib/debug/lib/modules" };
	size_t first = paths->count;
	char folder[PATH_MAX];

	for (size_t i = 0; i < ARRAY_COUNT(folders); i++)
		if (path_format(folder, "%s/%s", root, folders[i]) &&
		    !list_folder(paths, folder, i ? DEEPEST_MODULE : 0))
			return false;
	if (paths->count > first)
		qsort((void *)(paths->items + first), paths->count - first, sizeof *paths->items,
		      compare_paths);
	return true;
}

static bool try_module(struct auxflow_code *store, struct module *module,
		       const struct capture *capture, const char *path)
{
	struct image *object = store_open(store, path);

	if (!object || !object->is_elf || object->segments.count)
		return false;

	struct fit fit =
		check_identity(&(struct dso){ .file = module->file, .capture = capture }, object);

	if (!module->object || fit.state == AUXFLOW_FILE_FOUND) {
		module->object = object;
		module->fit = fit;
	}
	return fit.state == AUXFLOW_FILE_FOUND;
}

static void find_module(struct auxflow_code *store, struct module *module,
			const struct capture *capture, const path_list *paths)
{
	char name[PATH_MAX], path[PATH_MAX];

	vec_foreach (folder, &store->symfs)
		if (path_under(path, *folder, module->file->name) &&
		    try_module(store, module, capture, path))
			return;
	if (!module_file_name(name, module->file))
		return;
	vec_foreach (listed, paths)
		if (is_same_name(name, basename(*listed)) &&
		    try_module(store, module, capture, *listed))
			return;
}

bool find_modules(struct auxflow_code *store, struct kernel_files *files,
		  const struct capture *capture)
{
	path_list paths = { 0 };
	char cache[PATH_MAX];
	bool found = true;

	vec_foreach (folder, &store->symfs)
		found = found && list_root(&paths, *folder);
	if (capture->folder && path_under(cache, capture->folder, BINARY_CACHE))
		found = found && list_root(&paths, cache);
	vec_foreach (file, &capture->code_files) {
		struct module module = { .file = file };

		if (found && file->kind == CODE_KERNEL_MODULE &&
		    files->modules_found.count < MAX_MODULES)
			find_module(store, &module, capture, &paths);
		found = found && (!module.object || vec_push(&files->modules_found, module));
	}
	vec_foreach (path, &paths)
		free(*path);
	vec_free(&paths);
	return found;
}
