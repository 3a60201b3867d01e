#include "decoder/code/store.h"

#include "decoder/code/dwarf/source_lines.h"
#include "decoder/code/find/debuginfod.h"
#include "decoder/code/isa/disassembly.h"
#include "decoder/code/store_problems.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* False when out of memory. */
static bool locate_perf_cache(struct auxflow_code *store)
{
	const char *chosen = secure_getenv("PERF_BUILDID_DIR"), *home = secure_getenv("HOME");
	char *path;

	if (chosen && *chosen)
		return (store->perf_cache = strdup(chosen));
	if (!home || !*home)
		return true;
	return asprintf(&path, "%s/.debug", home) >= 0 && (store->perf_cache = path);
}

struct auxflow_code *store_create(void)
{
	struct auxflow_code *store = calloc(1, sizeof *store);

	if (!store)
		return NULL;
	store->references = 1;
	store->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

	if (graph_init(&store->graph) && locate_perf_cache(store))
		return store;
	store_release(store);
	return NULL;
}

struct auxflow_code *store_retain(struct auxflow_code *store)
{
	store->references++;
	return store;
}

void store_release(struct auxflow_code *store)
{
	if (!store || --store->references)
		return;
	graph_deinit(&store->graph);
	vec_foreach (stored, &store->images) {
		if (!stored->image->borrows_symbols)
			symbol_table_destroy(stored->image->symbols);
		image_destroy(stored->image);
	}
	vec_foreach (folder, &store->symfs)
		free(*folder);
	string_pool_deinit(&store->warnings);
	vec_foreach (archive, &store->archives)
		unpacked_deinit(archive);
	vec_free(&store->archives);
	debuginfod_destroy(store->debuginfod);
	source_files_destroy(store->source_files);
	disassembler_destroy(store->disassembler);
	free(store->perf_cache);
	index_map_free(&store->copied_regions);
	vec_free(&store->symfs);
	vec_free(&store->images);
	index_map_free(&store->image_index);
	pthread_mutex_destroy(&store->lock);
	free(store);
}

struct image *store_adopt(struct auxflow_code *store, struct image *image)
{
	if (store_check(store,
			image && vec_push(&store->images, (struct stored_image){ .image = image })))
		return image;
	image_destroy(image);
	return NULL;
}

/* An open file can still be read when a new one has taken its name. But descriptors are few. */
static void limit_open_files(struct auxflow_code *store, struct file_copy *file)
{
	struct rlimit limit = { 0 };

	if (file->fd < 0)
		return;
	getrlimit(RLIMIT_NOFILE, &limit);
	if (store->open_files < MIN(limit.rlim_cur / 16, 256))
		store->open_files++;
	else
		file_copy_close(file);
}

struct image *store_open(struct auxflow_code *store, const char *path)
{
	struct stat status;
	struct auxflow_error ignored;

	if (stat(path, &status)) {
		store_note_unreadable(store, path, false);
		return NULL;
	}
	/* A capture can name a device or a FIFO, which even opening may disturb. */
	if (!S_ISREG(status.st_mode))
		return NULL;

	struct stored_image stored = {
		.identity = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
			      (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec }
	};
	uint64_t key = hash_bytes(stored.identity, sizeof stored.identity);

	for (uint32_t i; (i = index_map_get(&store->image_index, key)) != NO_INDEX; key++)
		if (!memcmp(store->images.items[i].identity, stored.identity,
			    sizeof stored.identity) &&
		    image_check(store->images.items[i].image, &ignored))
			return store->images.items[i].image;

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	stored.image = fd < 0 ? NULL : image_create(fd, path, &store->table_bytes);
	if (!stored.image)
		store_note_unreadable(store, path, true);
	if (fd >= 0)
		close(fd);
	if (!stored.image ||
	    !store_check(store,
			 (stored.image->path = strdup(path)) &&
				 vec_add(&store->images, &store->image_index, key, stored))) {
		image_destroy(stored.image);
		return NULL;
	}
	limit_open_files(store, stored.image->file);
	return stored.image;
}

void store_forget(struct auxflow_code *store, const struct unpacked_archive *unpacked)
{
	if (!unpacked->root)
		return;
	pthread_mutex_lock(&store->lock);
	vec_foreach (stored, &store->images) {
		if (!unpacked_member(unpacked, stored->image->path))
			continue;
		memset(stored->identity, 0, sizeof stored->identity);
		store->open_files -= stored->image->file->fd >= 0;
		file_copy_close(stored->image->file);
	}
	pthread_mutex_unlock(&store->lock);
}

const struct region *store_region(struct auxflow_code *store, const struct image *image,
				  uint64_t file_offset, uint32_t size, uint64_t address)
{
	pthread_mutex_lock(&store->lock);

	uint32_t known = store->graph.region_count;
	const struct region *region =
		graph_region(&store->graph, image, file_offset, size, address);

	if (store->graph.region_count != known)
		store->table_bytes += size / 8;
	pthread_mutex_unlock(&store->lock);
	return region;
}

const struct region *store_copied_region(struct auxflow_code *store, const struct region *like)
{
	size_t size = region_bytes_from(like, 0);
	uint64_t key = hash_bytes(like->bytes, size) ^
		       hash_mix((uintptr_t)like->image + like->file_offset);

	for (uint32_t id; (id = index_map_get(&store->copied_regions, key)) != NO_INDEX; key++) {
		const struct region *known = &store->graph.regions[id];

		if (known->image == like->image && known->file_offset == like->file_offset &&
		    known->size == like->size && known->spill == like->spill &&
		    !memcmp(known->bytes, like->bytes, size))
			return known;
	}

	const struct image *copy = store_adopt(store, image_copy(like->bytes, size));
	const struct region *made =
		copy ? store_region(store, copy, 0, like->size, like->skew) : NULL;

	if (!made || !index_map_put(&store->copied_regions, key, made->id))
		return NULL;
	/* Names and source lines are those of the code that it replaces. */
	store->graph.regions[made->id].image = like->image;
	store->graph.regions[made->id].file_offset = like->file_offset;
	store->graph.regions[made->id].spill = like->spill;
	store->table_bytes += size;
	return made;
}

const struct symbol_table *store_symbols(struct auxflow_code *store, struct image *image)
{
	if (!image->symbols) {
		pthread_mutex_lock(&store->lock);

		const struct image *debug =
			image_is_stripped(image) ? store_debug_image(store, image) : NULL;
		struct symbol_table *made =
			image->symbols ? NULL : symbol_table_create(store, image, debug);

		store_check(store, made || image->symbols);
		if (made) {
			image->symbols = made;
			store->table_bytes += made->symbols.capacity * sizeof(struct symbol);
		}
		pthread_mutex_unlock(&store->lock);
	}
	return image->symbols;
}
