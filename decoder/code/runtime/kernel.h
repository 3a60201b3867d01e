/*
 * The kernel's code. One file holds it for all of a capture's kernel maps, and by address, not by
 * offset: a copy of kcore, or else a vmlinux that the user names. The kernel patches its code as it
 * loads it, so module files are never used, and a vmlinux is never looked for.
 */
#pragma once

#include "decoder/code/find/match.h"
#include "decoder/code/runtime/unmapped.h"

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
};

/* Searches for the files, once. */
void kernel_find_files(struct auxflow_code *store, struct kernel_files *files,
		       const struct capture *capture);

/* Fills in the source's `image`, `names` and `text`. The caller holds the store's lock. */
void kernel_find(struct auxflow_code *store, struct dso *dso);
