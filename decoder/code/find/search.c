/* The search for a capture's code files. docs/code.md gives the order. */
#include "decoder/code/find/apk.h"
#include "decoder/code/find/debuginfod.h"
#include "decoder/code/find/match.h"
#include "decoder/code/find/paths.h"
#include "decoder/code/find/saved_names.h"
#include "decoder/code/runtime/jitdump.h"
#include "decoder/code/runtime/kernel.h"
#include "decoder/code/store_problems.h"
#include "decoder/code/symbols/listed_symbols.h"
#include "decoder/code/text_lines.h"

#include <sys/auxv.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

struct search {
	struct auxflow_code *store;
	struct dso *dso;
	const struct build_id *id;
	char name[PATH_MAX]; /* the recorded path */
	char path[PATH_MAX]; /* the one to try */
};

static bool try_image(struct search *search, struct image *image, const char *path,
		      bool by_path_only)
{
	struct dso *dso = search->dso;
	struct fit fit = { AUXFLOW_FILE_FOUND, NULL };

	if (!image)
		return false;

	struct apk_member member = { 0 };

	if (dso->file->kind == CODE_FILE && !dso->file->path && !image->is_elf)
		member = apk_find(search->store, image, NULL, dso->file->file_offset);
	if (dso->file->kind == CODE_JITDUMP)
		fit = check_jitdump(dso, image);
	else if (dso->file->kind == CODE_ANONYMOUS)
		dso->names = image;
	else if (!dso->file->path)
		fit = check_identity(dso, member.image ?: image);
	if (namesakes_of(dso) && fit.state == AUXFLOW_FILE_FOUND)
		fit = check_among_namesakes(dso, image, path);
	if (by_path_only && fit.state == AUXFLOW_FILE_FOUND && !dso->names)
		fit = check_unchanged(dso, image, path);
	if (fit.state == AUXFLOW_FILE_FOUND)
		fit = check_trials(dso, member.image ?: image);
	dso->is_unchecked =
		fit.state == AUXFLOW_FILE_FOUND && is_unchecked(dso, member.image ?: image, path);
	if (dso->names)
		fit = (struct fit){ AUXFLOW_FILE_MISSING,
				    "names generated code, but only a jitdump file holds it" };
	if (member.image && fit.state == AUXFLOW_FILE_FOUND) {
		dso->apk = image;
		dso->apk_offset = member.offset;
		image = member.image;
	}
	return dso_consider(search->store, dso, image, path, fit) || dso->names;
}

/* simpleperf calls a library in an APK "base.apk!/lib/libfoo.so", and gives offsets in that. */
static struct image *open_code(struct auxflow_code *store, char *path)
{
	struct image *image = store_open(store, path);
	char *separator = strstr(path, "!/");

	if (image || !separator)
		return image;
	*separator = '\0';
	image = apk_find(store, store_open(store, path), separator + 2, 0).image;
	*separator = '!';
	return image;
}

static bool try_path(struct search *search, bool path_is_valid)
{
	return path_is_valid &&
	       try_image(search, open_code(search->store, search->path), search->path, false);
}

/* perf's layout. In old caches the entry is the file itself. */
static bool try_cache(struct search *search, const char *root)
{
	const char *file = search->dso->file->kind == CODE_VDSO ? "/vdso" : "/elf";

	return root && (try_path(search, path_by_build_id(search->path, root, search->id, file)) ||
			try_path(search, path_by_build_id(search->path, root, search->id, "")));
}

/* An archive unpacked in @folder, or a cache that was copied into it. */
static bool try_caches_in(struct search *search, const char *folder)
{
	char root[PATH_MAX];

	return try_cache(search, folder) ||
	       (path_under(root, folder, ".debug") && try_cache(search, root));
}

/* simpleperf lists its cache in lines of "0xID=PATH", and pads the id with zeros. */
static bool try_build_id_list(struct search *search, const char *folder)
{
	struct build_id_text id = build_id_text(search->id);
	struct line_reader reader = { 0 };

	if (search->id->size && path_under(search->path, folder, "build_id_list"))
		reader.file = store_open(search->store, search->path);
	while (next_line(&reader)) {
		const char *name = strchr(reader.line, '=');

		if (name && !strncmp(reader.line, "0x", 2) &&
		    !strncmp(reader.line + 2, id.text, strlen(id.text)) &&
		    try_path(search, path_under(search->path, folder, name + 1)))
			return true;
	}
	return false;
}

static bool try_root(struct search *search, const char *folder)
{
	return try_path(search, path_under(search->path, folder, search->name)) ||
	       try_caches_in(search, folder) || try_build_id_list(search, folder);
}

/* A name alone is enough where it has a process id in it, or a build id vouches for the file. */
static bool try_base_name(struct search *search, const char *folder)
{
	enum code_kind kind = search->dso->file->kind;

	return (search->id->size || kind == CODE_JITDUMP || kind == CODE_ANONYMOUS) &&
	       path_under(search->path, folder, basename(search->name)) && try_path(search, true);
}

static bool try_beside_capture(struct search *search)
{
	const char *folder = search->dso->capture->folder;
	char cache[PATH_MAX];

	return folder && (try_caches_in(search, folder) ||
			  (path_under(cache, folder, BINARY_CACHE) && try_root(search, cache)) ||
			  (!search->id->size && try_base_name(search, folder)));
}

/* With --symfs the capture is from elsewhere: only a build id vouches for a local file. */
static bool try_recorded_path(struct search *search)
{
	return search->name[0] == '/' && (!search->store->symfs.count || search->id->size) &&
	       try_image(search, open_code(search->store, search->name), search->name,
			 !search->id->size);
}

static bool try_system_debug_folder(struct search *search)
{
	return search->id->size &&
	       (try_path(search,
			 path_by_build_id(search->path, SYSTEM_DEBUG_FOLDER, search->id, "")) ||
		try_path(search, path_under(search->path, SYSTEM_DEBUG_FOLDER, search->name)));
}

static bool try_debuginfod(struct search *search)
{
	struct image *image = debuginfod_download(search->store, search->id, DOWNLOAD_CODE);

	return image && try_image(search, image, image->path, false);
}

static bool was_recorded_here(const struct capture *capture)
{
	struct utsname here;

	return capture->host && capture->kernel_release && !uname(&here) &&
	       !strcmp(capture->host, here.nodename) &&
	       !strcmp(capture->kernel_release, here.release);
}

/* The kernel patches its vDSO for the CPU, so on another machine an equal build id is no proof. */
static bool try_own_vdso(struct search *search)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct auxflow_code *store = search->store;

	if (!vdso || search->dso->file->start <= UINT32_MAX ||
	    !was_recorded_here(search->dso->capture))
		return false;
	if (!store->own_vdso)
		store->own_vdso = store_adopt(
			store, image_copy(vdso, vdso->e_shoff +
							(size_t)vdso->e_shnum * vdso->e_shentsize));
	return try_image(search, store->own_vdso, "this machine's vDSO", false);
}

static bool choose_name(struct search *search)
{
	static const char deleted[] = " (deleted)";
	const struct code_file *file = search->dso->file;
	size_t length = strlen(file->name), kept = length - MIN(length, strlen(deleted));

	if (file->kind == CODE_ANONYMOUS)
		return path_format(search->name, PERF_MAP_PATH, file->pid);
	if (file->build_id.size && !strcmp(file->name + kept, deleted))
		length = kept;
	return path_format(search->name, "%.*s", (int)length, file->name);
}

static bool try_everywhere(struct search *search)
{
	vec_foreach (folder, &search->store->symfs)
		if (try_root(search, *folder) || try_base_name(search, *folder))
			return true;
	if (try_beside_capture(search) || try_cache(search, search->store->perf_cache))
		return true;
	if (search->dso->file->kind == CODE_VDSO)
		return try_own_vdso(search);
	return try_recorded_path(search) || try_system_debug_folder(search) ||
	       try_debuginfod(search);
}

static bool try_each_build_id(struct search *search)
{
	const struct namesakes *group = namesakes_of(search->dso);

	if (!group || !group->ids.count)
		return try_everywhere(search);
	vec_foreach (id, &group->ids) {
		search->id = id;
		if (try_everywhere(search))
			return true;
	}
	return false;
}

/* Then perf filled root's cache, which other users cannot read. */
static bool may_be_in_roots_cache(const struct dso *dso)
{
	const struct capture *capture = dso->capture;
	struct stat status;

	return dso->file->build_id.size && geteuid() && capture_is_perf(capture) &&
	       ((!fstat(capture->files.items[0].fd, &status) && !status.st_uid) ||
		was_recorded_here(capture));
}

#define AFTER_SUDO                                                                             \
	"run `auxflow pack` on the recording machine, with sudo if perf had it: the build-id " \
	"cache is then root's"

static void explain_absence(struct auxflow_code *store, struct dso *dso)
{
	const struct code_file *file = dso->file;

	if (file->kind == CODE_ANONYMOUS)
		dso_explain(store, dso,
			    "is code that no file holds; have the JIT write a jitdump file, as "
			    "with node --perf-prof");
	else if (file->kind == CODE_VDSO && !file->build_id.size)
		dso_explain(
			store, dso,
			"has no build id, as perf saves no vDSO with a pipe, -z or --buildid-mmap, "
			"or when it is killed; run `auxflow pack` on the recording machine");
	else if (file->kind == CODE_VDSO || (may_be_in_roots_cache(dso) && !dso->path))
		dso_explain(store, dso, "was not found; " AFTER_SUDO);
	else if (may_be_in_roots_cache(dso) && dso->state == AUXFLOW_FILE_WRONG_BUILD_ID)
		dso->reason = "has another build id than the one recorded; " AFTER_SUDO;
}

static void find_user_code(struct search *search)
{
	struct dso *dso = search->dso;

	if (!choose_name(search) || !try_each_build_id(search)) {
		if (!dso->capture->by_simpleperf)
			explain_absence(search->store, dso);
		return;
	}
	if (dso->names && !dso->names->symbols) {
		dso->names->symbols = symbols_of_perf_map(dso->names);
		store_check(search->store, dso->names->symbols);
	} else if (dso->image && !dso->image->recorded_path) {
		dso->image->recorded_path = strdup(search->name);
		store_check(search->store, dso->image->recorded_path);
	}
}

static void search_for(struct auxflow_code *store, struct dso *dso)
{
	struct search search = { .store = store, .dso = dso, .id = &dso->file->build_id };

	dso->state = AUXFLOW_FILE_MISSING;
	if (dso->file->path)
		try_path(&search, path_format(search.path, "%s", dso->file->path));
	else if (dso->in_kernel)
		kernel_find(store, dso);
	else
		find_user_code(&search);
	if (!dso->image && !dso->names)
		use_saved_names(store, dso);
}

struct image *store_find(struct auxflow_code *store, struct dso *dso)
{
	if (!dso->searched) {
		pthread_mutex_lock(&store->lock);
		if (!dso->searched) {
			store_begin_search(store, dso);
			search_for(store, dso);
			store_end_search(store, dso);
		}
		dso->searched = true;
		pthread_mutex_unlock(&store->lock);
	}
	return dso->image;
}
