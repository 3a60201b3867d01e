/* An ELF file that the guest runs code from. */
#pragma once

#include "common/run.h"

struct function {
	uint64_t address, size;
	const char *name;
};

struct image {
	char *path; /* as the capture names it */
	struct bytes content;
	enum arch arch;
	uint64_t entry;
	const char *interpreter; /* NULL in a static program */
	struct bytes build_id;
	uint64_t code_start;          /* the lowest executable address, not rounded to a page */
	VEC(struct mapping) segments; /* whole pages, at their link-time addresses */
	VEC(struct function) functions;
};

/* Reads @file, which the capture will call @path. */
struct image *image_open(const char *file, const char *path);
