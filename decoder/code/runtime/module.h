/* An arm64 kernel module, laid out and linked as the kernel does it, as far as the flow depends on
 * it. */
#pragma once

#include "decoder/code/find/match.h"
#include "decoder/code/runtime/boot_patches.h"

struct module {
	const struct code_file *file;
	struct image *object; /* its .ko file, or the first that was refused */
	struct fit fit;
	struct image *text; /* its code as it lay in memory; NULL until it is linked */
	uint64_t *offsets;  /* in that, for each section of the file; or NOT_PLACED */
	size_t section_count;
	uint64_t size;
};

#define NOT_PLACED UINT64_MAX

/* The run-time addresses of what the kernel and its modules export, by a hash of the name. */
struct exports {
	VEC(uint64_t) addresses;
	struct index_map index;
	bool has_kernel; /* so any other name is in a module */
};

bool exports_add(struct exports *exports, const char *name, uint64_t address);

struct linker {
	struct auxflow_code *store;
	struct boot_patches *patches;
	const struct symbol_table *kallsyms; /* or NULL */
	struct exports exports;
	unsigned veneer_size;
};

/* Modules call each other, so all are laid out before any is linked. */
bool module_lay_out(struct linker *linker, struct module *module);
bool module_link(struct linker *linker, struct module *module);
