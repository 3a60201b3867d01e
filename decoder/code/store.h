/* What captures share: the folders to search, the files found there, and their graph. */
#pragma once

#include "decoder/code/graph.h"
#include "decoder/code/symbols/symbols.h"

#include <limits.h>
#include <pthread.h>

struct stored_image {
	uint64_t identity[5]; /* device, inode, size and time of change */
	struct image *image;
};

/* The most telling of the files that one search could not read. */
struct unreadable {
	const char *wanted; /* the name without folders that it looks for, or NULL */
	int cause;          /* an errno, or 0 */
	bool exists;        /* else a folder above it is closed */
	char path[PATH_MAX];
};

struct auxflow_code {
	atomic_uint references;
	VEC(char *) symfs;
	VEC(struct unpacked_archive) archives; /* that some of those are in */
	char *perf_cache;                      /* the root of perf's build-id cache, or NULL */
	struct image *vmlinux, *kallsyms;      /* that the user named, or NULL */
	atomic_bool out_of_memory;      /* a search or lookup could not finish: it was no answer */
	atomic_bool out_of_descriptors; /* that was the real cause of `out_of_memory` */
	pthread_mutex_t lock; /* recursive; for all that follows, but not the graph's nodes */
	struct debuginfod *debuginfod;
	struct source_files *source_files;
	struct disassembler *disassembler;
	struct image *own_vdso;
	struct index_map copied_regions; /* by their bytes */
	VEC(struct stored_image) images;
	struct index_map image_index;
	unsigned open_files; /* that images keep */
	struct unreadable unreadable;
	struct string_pool warnings; /* of libraries that cannot be loaded */
	atomic_size_t table_bytes;
	struct graph graph;
};

enum {
	MOST_TRIALS = 4
};

/* One capture's code file, and what the search for it found. */
struct dso {
	const struct code_file *file;
	const struct capture *capture;
	struct kernel_files *kernel; /* shared by the capture's DSOs */
	bool in_kernel;
	bool is_unchecked; /* it was found, but only the trace can confirm it */
	bool is_unmapped;  /* see runtime/unmapped.h */
	atomic_bool searched;
	enum auxflow_file_state state;
	struct image *image;
	const struct image *other_builds[MOST_TRIALS]; /* see run/builds.h */
	/* If its maps are of an APK: that, and where `image` begins in it. */
	const struct image *apk;
	uint64_t apk_offset;
	char *path; /* for the user: a member of an archive has the archive's name as its folder */
	const char *reason;  /* why `path` was refused, or NULL */
	struct image *names; /* for code without bytes; by run-time address if it has no segment */
	/* In the kernel: the part of `image` that it maps, at its run-time address. */
	struct load_segment text;
	_Atomic(struct patches *) patches;
};

struct auxflow_code *store_create(void);
struct auxflow_code *store_retain(struct auxflow_code *store);
void store_release(struct auxflow_code *store);

/* Gives @allocated, and notes if it is false. */
static inline bool store_check(struct auxflow_code *store, bool allocated)
{
	if (!allocated)
		store->out_of_memory = true;
	return allocated;
}

/* For these three, the caller holds the lock. The store owns what they give, which can be NULL. */
/* One image for each regular file, by whichever path it is reached. */
struct image *store_open(struct auxflow_code *store, const char *path);
struct image *store_adopt(struct auxflow_code *store, struct image *image);
/* A region @like the one given, by `image` to `spill`, but with its own copy of the bytes. */
const struct region *store_copied_region(struct auxflow_code *store, const struct region *like);

/* The files of @unpacked are about to go, and others may get their inodes. */
void store_forget(struct auxflow_code *store, const struct unpacked_archive *unpacked);

/* Search on first use. NULL if no file fits; `state` then says why. */
struct image *store_find(struct auxflow_code *store, struct dso *dso);

const struct region *store_region(struct auxflow_code *store, const struct image *image,
				  uint64_t file_offset, uint32_t size, uint64_t address);
const struct symbol_table *store_symbols(struct auxflow_code *store, struct image *image);

/* The separate file with @image's symbols and DWARF, or NULL. */
struct image *store_debug_image(struct auxflow_code *store, struct image *image);
