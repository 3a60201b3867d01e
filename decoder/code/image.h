/* A code file on this machine, or a copy of some code. */
#pragma once

#include "decoder/base/file_copy.h"
#include "decoder/capture/capture.h"

#include <libelf.h>
#include <stdatomic.h>

struct load_segment {
	uint64_t file_offset, size, address;
	bool executable;
};

struct image {
	char *path;             /* the first by which it was reached; NULL if it is no file */
	char *recorded_path;    /* the first that a capture gave for it, or NULL */
	Elf *elf;               /* NULL if it is not ELF; see sections.h */
	struct file_copy *file; /* NULL if it is no file */
	const uint8_t *memory;  /* only image_bytes() may look into it */
	uint64_t size;
	bool is_elf;
	bool is_debug_only; /* its sections of code have no bytes */
	bool has_fixed_address;
	bool borrows_symbols, borrows_file;
	void *own_bytes;
	enum architecture architecture;
	struct build_id build_id;
	VEC(struct load_segment) segments;
	_Atomic(struct symbol_table *) symbols; /* loaded on first use */
	atomic_bool debug_searched;
	_Atomic uint8_t
		is_described; /* see source_is_described(): 1 more than that, once it is known */
	struct image *debug;  /* see store_debug_image() */
	char *debug_problem;  /* why a file that may be that cannot be read, or NULL */
	_Atomic(const struct image *)
		unreadable_part; /* a file of its DWARF that failed, or NULL */
};

/* Fails as file_copy_create() does, which gets these arguments. The caller still closes @fd. */
struct image *image_create(int fd, const char *path, atomic_size_t *counter);
struct image *image_copy(const void *bytes, size_t size);
/* Only the segment @text of @file. If @file is NULL, the image has no bytes. */
struct image *image_excerpt(const struct image *file, struct load_segment text,
			    struct symbol_table *symbols);
void image_destroy(struct image *image);

/*
 * Load the @size bytes at @offset, or as many of them as there are. NULL if there are none, or if
 * that fails; then so does image_check(), and with it the call that the user made.
 */
static inline const uint8_t *image_bytes(const struct image *image, uint64_t offset, uint64_t size)
{
	return offset < image->size && (!image->file || file_copy_load(image->file, offset, size))
		       ? image->memory + offset
		       : NULL;
}

/* Whether all that was needed of @image, or NULL, and of its debug file could be loaded. */
bool image_check(const struct image *image, struct auxflow_error *error);

/* Of an ELF machine number. */
enum architecture architecture_of(unsigned machine);

/* The segment that holds a file offset or a link-time address, or NULL. */
const struct load_segment *image_segment_at_offset(const struct image *image, uint64_t offset);
const struct load_segment *image_segment_at_address(const struct image *image, uint64_t address);
