/* What captures share: the folders to search, the files found there, and their graph. */
#pragma once

#include "decoder/code/graph.h"
#include "decoder/code/symbols.h"

#include <pthread.h>

struct stored_image {
	uint64_t identity[5]; /* device, inode, size and time of change */
	struct image *image;
};

struct auxflow_code {
	atomic_uint references;
	VEC(char *) symfs;
	pthread_mutex_t lock; /* for all that follows, but not the graph's nodes */
	VEC(struct stored_image) images;
	struct index_map image_index;
	atomic_size_t table_bytes;
	struct graph graph;
};

/* One capture's code file, and what the search for it found. */
struct code_source {
	const struct code_file *file;
	enum architecture architecture;
	bool in_kernel;
	atomic_bool searched;
	enum auxflow_file_state state;
	struct image *image;
	char *path;
};

struct auxflow_code *store_create(const char *const *symfs, size_t symfs_count);
struct auxflow_code *store_retain(struct auxflow_code *store);
void store_release(struct auxflow_code *store);

/* Search on first use. NULL if no file fits; `state` then says why. */
struct image *store_find(struct auxflow_code *store, struct code_source *source);

/* NULL when out of memory. */
const struct region *store_region(struct auxflow_code *store, const struct image *image,
				  uint64_t file_offset, uint32_t size);
const struct symbol_table *store_symbols(struct auxflow_code *store, struct image *image);

/* The separate file with @image's symbols and DWARF, or NULL. Call it without the store's lock. */
struct image *store_debug_image(struct auxflow_code *store, struct image *image);
