/* Turns the jitdump files that a capture announces into maps, one for each function. */
#pragma once

#include "decoder/code/runtime/jitdump.h"
#include "decoder/code/space.h"

/* Added to the offset of a map for the time in which it may still be the function before it. */
#define JIT_UNDECIDED (UINT64_C(1) << 62)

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

/* For a space that says which function of @dump lies where. */
void map_function(struct space_pool *pool, struct space *space, const struct jitdump *dump,
		  size_t index);

static inline uint32_t function_of(const struct mapping *mapping)
{
	return (uint32_t)(mapping->file_offset - mapping->start);
}
