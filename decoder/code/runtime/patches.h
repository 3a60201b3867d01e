/*
 * Kernel code through time. A map's text is cut once into pieces: each function that is ever poked,
 * and the stretches between them. Only a poked piece has versions, so a poke costs a copy of one
 * function, and all other code keeps its nodes. Functions are where instructions surely begin.
 */
#pragma once

#include "decoder/code/space.h"

/* The pokes, in the capture's order, that are surely done and that may be done. */
struct poke_range {
	uint32_t done, maybe_done;
};

struct patch_lookup {
	struct mapping *mapping; /* NULL outside the DSO's text */
	bool ambiguous;
};

/* @dso is of the kernel, and was found. Sets the store's `out_of_memory` if need be. */
struct patch_lookup patches_lookup(struct auxflow_code *store, struct dso *dso,
				   struct poke_range pokes, uint64_t address);
/* Where the kernel of @dso, which may be NULL, changes the thread; or 0. A piece starts there. */
uint64_t patches_switch_address(struct auxflow_code *store, struct dso *dso);
void patches_destroy(struct patches *patches);
