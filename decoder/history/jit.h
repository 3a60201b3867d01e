/* Turns the jitdump files that a capture announces into maps, one for each function. */
#pragma once

#include "decoder/code/store.h"

struct jit_maps {
	VEC(struct sideband) maps; /* in time order */
	struct index_map pids;     /* whose anonymous maps these replace */
};

bool jit_maps_init(struct jit_maps *jit, struct capture *capture, struct auxflow_code *store,
		   struct dso *dsos);
void jit_maps_deinit(struct jit_maps *jit);

/* A JIT changes the rights of its memory all the time, and each change is a map over its code. */
bool jit_maps_replace(const struct jit_maps *jit, const struct capture *capture,
		      const struct sideband *record);
