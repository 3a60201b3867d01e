#include "decoder/code/store.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

struct auxflow_code *store_create(const char *const *symfs, size_t symfs_count)
{
	struct auxflow_code *store = calloc(1, sizeof *store);

	if (!store)
		return NULL;
	store->references = 1;
	pthread_mutex_init(&store->lock, NULL);

	bool made = graph_init(&store->graph) && vec_reserve(&store->symfs, symfs_count);

	for (size_t i = 0; made && i < symfs_count; i++)
		made = (store->symfs.items[store->symfs.count++] = strdup(symfs[i]));
	if (made)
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
		symbol_table_destroy(stored->image->symbols);
		image_destroy(stored->image);
	}
	vec_foreach (folder, &store->symfs)
		free(*folder);
	vec_free(&store->symfs);
	vec_free(&store->images);
	index_map_free(&store->image_index);
	pthread_mutex_destroy(&store->lock);
	free(store);
}

/* One image for each file, by whichever path it is reached. */
static struct image *open_image(struct auxflow_code *store, const char *path)
{
	struct stat status;

	/* A capture can name a device or a FIFO, which even opening may disturb. */
	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;

	struct stored_image stored = {
		.identity = { status.st_dev, status.st_ino, (uint64_t)status.st_size,
			      (uint64_t)status.st_ctim.tv_sec, (uint64_t)status.st_ctim.tv_nsec }
	};
	uint64_t key = hash_bytes(stored.identity, sizeof stored.identity);

	for (uint32_t i; (i = index_map_get(&store->image_index, key)) != NO_INDEX; key++)
		if (!memcmp(store->images.items[i].identity, stored.identity,
			    sizeof stored.identity))
			return store->images.items[i].image;

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return NULL;
	stored.image = image_create(fd);
	close(fd);
	if (!stored.image || !(stored.image->path = strdup(path)) ||
	    !vec_push(&store->images, stored)) {
		image_destroy(stored.image);
		return NULL;
	}
	index_map_put(&store->image_index, key, (uint32_t)store->images.count - 1);
	return stored.image;
}

static enum auxflow_file_state check_fit(const struct code_source *source,
					 const struct image *image)
{
	const struct build_id *recorded = &source->file->build_id;

	if (source->file->path)
		return AUXFLOW_FILE_FOUND;
	if (image->is_elf && source->architecture && image->architecture != source->architecture)
		return AUXFLOW_FILE_WRONG_ARCHITECTURE;
	/* Older perf pads short ids with zeros, as both of these arrays are. */
	if (recorded->size &&
	    memcmp(recorded->bytes, image->build_id.bytes, sizeof recorded->bytes))
		return AUXFLOW_FILE_WRONG_BUILD_ID;
	return AUXFLOW_FILE_FOUND;
}

/* Take the file at @folder plus @name if it fits. Else remember the first that does not. */
static bool try_path(struct auxflow_code *store, struct code_source *source, const char *folder,
		     const char *name)
{
	char path[PATH_MAX];
	int length = snprintf(path, sizeof path, "%s%s%s", folder,
			      *folder && *name != '/' ? "/" : "", name);
	struct image *image = (size_t)length < sizeof path ? open_image(store, path) : NULL;

	if (!image)
		return false;

	enum auxflow_file_state state = check_fit(source, image);

	if (state == AUXFLOW_FILE_FOUND || !source->path) {
		free(source->path);
		source->path = strdup(path);
		source->state = state;
	}
	if (state == AUXFLOW_FILE_FOUND)
		source->image = image;
	return source->image;
}

static void search(struct auxflow_code *store, struct code_source *source)
{
	const struct code_file *file = source->file;

	source->state = AUXFLOW_FILE_MISSING;
	if (file->path) {
		try_path(store, source, "", file->path);
		return;
	}
	/* The kernel patches its code as it loads it, so its files do not hold what ran. */
	if (source->in_kernel || !strncmp(file->name, "//anon", 6))
		return;
	vec_foreach (folder, &store->symfs)
		if (try_path(store, source, *folder, file->name))
			return;
	/* With --symfs the capture is from elsewhere: only a build id vouches for a local file. */
	if (file->name[0] == '/' && (!store->symfs.count || file->build_id.size))
		try_path(store, source, "", file->name);
}

struct image *store_find(struct auxflow_code *store, struct code_source *source)
{
	if (!source->searched) {
		pthread_mutex_lock(&store->lock);
		if (!source->searched)
			search(store, source);
		source->searched = true;
		pthread_mutex_unlock(&store->lock);
	}
	return source->image;
}

const struct region *store_region(struct auxflow_code *store, const struct image *image,
				  uint64_t file_offset, uint32_t size)
{
	pthread_mutex_lock(&store->lock);

	uint32_t known = store->graph.region_count;
	const struct region *region = graph_region(&store->graph, image, file_offset, size);

	if (store->graph.region_count != known)
		store->table_bytes += size / 8;
	pthread_mutex_unlock(&store->lock);
	return region;
}

const struct symbol_table *store_symbols(struct auxflow_code *store, struct image *image)
{
	if (!image->symbols) {
		pthread_mutex_lock(&store->lock);
		if (!image->symbols && (image->symbols = symbol_table_create(image)))
			store->table_bytes +=
				image->symbols->symbols.capacity * sizeof(struct symbol);
		pthread_mutex_unlock(&store->lock);
	}
	return image->symbols;
}

struct image *store_debug_image(struct auxflow_code *store, struct image *image)
{
	char path[PATH_MAX];

	pthread_mutex_lock(&store->lock);
	if (!image->debug_searched && image->build_id.size) {
		int at = sprintf(path, "/usr/lib/debug/.build-id/%02x/", image->build_id.bytes[0]);

		for (unsigned i = 1; i < image->build_id.size; i++)
			at += sprintf(path + at, "%02x", image->build_id.bytes[i]);
		sprintf(path + at, ".debug");
		image->debug = open_image(store, path);
	}
	image->debug_searched = true;
	pthread_mutex_unlock(&store->lock);
	return image->debug;
}
