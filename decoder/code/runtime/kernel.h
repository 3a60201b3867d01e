/*
 * The kernel's code. One file holds it for all of a capture's kernel maps, and by address, not by
 * offset: a copy of kcore, or else a vmlinux. The kernel patches its code as it loads it. Only Arm
 * trace tells how (see linked_kernel.h), so for x86 a vmlinux must be named, and modules are not
 * used.
 */
#pragma once

#include "decoder/code/find/match.h"
#include "decoder/code/runtime/module.h"
#include "decoder/code/runtime/unmapped.h"

enum {
	MAX_MODULES = 4096
};

struct kernel_files {
	struct dso *main; /* of the kernel's own map, or NULL */
	bool searched;
	/* Each can be NULL. */
	struct image *kcore, *vmlinux, *kallsyms, *modules;
	bool kcore_is_cached; /* so it may be from another time than the recording */
	uint64_t slide;       /* of vmlinux: by how much KASLR moved it */
	struct image *refused;
	struct fit refusal;
	struct unmapped_code unmapped;
	VEC(struct module) modules_found;
	struct boot_patches boot_patches;
	uint64_t exit_path; /* the run-time address of EXIT_PATH in vmlinux, or 0 */
};

/* Searches for the files, once. */
void kernel_find_files(struct auxflow_code *store, struct kernel_files *files,
		       const struct capture *capture);

void kernel_files_deinit(struct kernel_files *files);

/* NULL when out of memory. The caller holds the store's lock. */
const struct symbol_table *kallsyms_symbols(struct auxflow_code *store, struct image *kallsyms);

/* Fills in the DSO's `image`, `names` and `text`. The caller holds the store's lock. */
void kernel_find(struct auxflow_code *store, struct dso *dso);
