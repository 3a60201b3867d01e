/* A code file on this machine, mapped into memory. */
#pragma once

#include "decoder/capture/capture.h"

#include <libelf.h>
#include <stdatomic.h>

struct load_segment {
	uint64_t file_offset, size, address;
	bool executable;
};

struct image {
	char *path;          /* the first by which it was reached; NULL if it is no file */
	char *recorded_path; /* the first that a capture gave for it, or NULL */
	Elf *elf;            /* holds the bytes, also of a file that is not ELF */
	const uint8_t *bytes;
	uint64_t size;
	bool is_elf;
	bool is_debug_only; /* its sections of code have no bytes */
	bool has_fixed_address;
	bool borrows_symbols;
	void *own_bytes;
	enum architecture architecture;
	struct build_id build_id;
	VEC(struct load_segment) segments;
	_Atomic(struct symbol_table *) symbols; /* loaded on first use */
	atomic_bool debug_searched;
	struct image *debug; /* see store_debug_image() */
};

/* NULL if @fd cannot be mapped, with errno ENOMEM if that is why. The caller still closes @fd. */
struct image *image_create(int fd);
struct image *image_copy(const void *bytes, size_t size);
/* Only the segment @text of @file. If @file is NULL, the image has no bytes. */
struct image *image_excerpt(const struct image *file, struct load_segment text,
			    struct symbol_table *symbols);
void image_destroy(struct image *image);

/* Of an ELF machine number. */
enum architecture architecture_of(unsigned machine);

/* The segment that holds a file offset or a link-time address, or NULL. */
const struct load_segment *image_segment_at_offset(const struct image *image, uint64_t offset);
const struct load_segment *image_segment_at_address(const struct image *image, uint64_t address);
