/* The code of a feed: one address space, filled in as the flow reaches each part of it. */
#pragma once

#include "decoder/code/space.h"

/* A region of it stands for no image, and its `file_offset` is its address. */
struct supplied_code {
	struct auxflow_code *store;
	VEC(struct auxflow_code_range)
	fixed;                           /* these come first, and a later one before an earlier */
	auxflow_code_callback *callback; /* or NULL */
	void *context;
	VEC(struct mapping) known; /* by address */
};

/* Valid until the next call. NULL if there is no code, or no memory, which the store then notes. */
struct mapping *supplied_find(struct supplied_code *code, uint64_t address);

/* Ask again for all that lies in this range. */
void supplied_forget(struct supplied_code *code, uint64_t address, uint64_t size);

void supplied_deinit(struct supplied_code *code);
