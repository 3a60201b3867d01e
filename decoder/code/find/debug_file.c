/* The search for an image's separate debug file. */
#include "decoder/base/bytes.h"
#include "decoder/code/find/debuginfod.h"
#include "decoder/code/find/paths.h"
#include "decoder/code/sections.h"
#include "decoder/code/store_problems.h"

#include <zlib.h>

struct debug_search {
	struct auxflow_code *store;
	struct image *image;
	const char *link; /* the name in .gnu_debuglink, or NULL */
	uint32_t link_crc;
	char path[PATH_MAX];
};

static void read_link(struct debug_search *search)
{
	Elf_Data *data =
		section_bytes(search->image, find_section(search->image, ".gnu_debuglink").handle);

	if (data && data->d_buf && data->d_size > 4 && memchr(data->d_buf, 0, data->d_size - 4)) {
		search->link = basename(data->d_buf);
		search->link_crc = load32((uint8_t *)data->d_buf + data->d_size - 4);
	}
}

static uint32_t crc_of(const struct image *file)
{
	const uint8_t *bytes = image_bytes(file, 0, file->size);

	return bytes ? (uint32_t)crc32_z(0, bytes, file->size) : 0;
}

static bool take(struct debug_search *search, struct image *debug)
{
	struct image *image = search->image;

	if (debug && debug != image && debug->is_elf &&
	    (image->build_id.size ? build_ids_match(&image->build_id, &debug->build_id)
				  : search->link && crc_of(debug) == search->link_crc))
		image->debug = debug;
	return image->debug;
}

static bool try_path(struct debug_search *search, bool path_is_valid)
{
	return path_is_valid && take(search, store_open(search->store, search->path));
}

/* @folder is seen from @root. */
static bool try_link(struct debug_search *search, const char *root, const char *folder)
{
	char path[PATH_MAX];

	return search->link && path_format(path, "%s/%s", folder, search->link) &&
	       try_path(search, path_under(search->path, root, path));
}

static bool try_links(struct debug_search *search, const char *root, const char *folder)
{
	char hidden[PATH_MAX];

	return try_link(search, root, folder) ||
	       (path_format(hidden, "%s/.debug", folder) && try_link(search, root, hidden));
}

/* In the files of a machine, where the image's own was in @folder. */
static bool try_root(struct debug_search *search, const char *root, const char *folder)
{
	char debug[PATH_MAX];

	return try_links(search, root, folder) ||
	       (path_under(debug, root, SYSTEM_DEBUG_FOLDER) &&
		(try_path(search, path_by_build_id(search->path, debug, &search->image->build_id,
						   ".debug")) ||
		 try_link(search, debug, folder)));
}

static bool try_cache(struct debug_search *search, const char *root)
{
	const struct build_id *id = &search->image->build_id;

	return root && (try_path(search, path_by_build_id(search->path, root, id, "/debug")) ||
			try_path(search, path_by_build_id(search->path, root, id, ".debug")));
}

static bool try_beside(struct debug_search *search)
{
	const char *path = search->image->path;
	char folder[PATH_MAX];

	return path && path_of_folder(folder, path) &&
	       (try_links(search, folder, "") ||
		try_path(search, path_format(search->path, "%s.debug", path)) ||
		try_path(search, path_under(search->path, folder, "debug")));
}

static void search_debug(struct auxflow_code *store, struct image *image)
{
	struct debug_search search = { .store = store, .image = image };
	char folder[PATH_MAX];

	read_link(&search);
	if ((!search.link && !image->build_id.size) || try_beside(&search) ||
	    !path_of_folder(folder, image->recorded_path ?: "/"))
		return;
	vec_foreach (symfs, &store->symfs)
		if (try_root(&search, *symfs, folder) || try_cache(&search, *symfs))
			return;
	if (!try_root(&search, "", folder) && !try_cache(&search, store->perf_cache))
		take(&search, debuginfod_download(store, &image->build_id, DOWNLOAD_DEBUG_FILE));
}

struct image *store_debug_image(struct auxflow_code *store, struct image *image)
{
	if (!image->debug_searched) {
		pthread_mutex_lock(&store->lock);
		if (!image->debug_searched && image->is_elf) {
			store_begin_search(store, NULL);
			search_debug(store, image);
			store_end_debug_search(store, image);
		}
		image->debug_searched = true;
		pthread_mutex_unlock(&store->lock);
	}
	return image->debug;
}
