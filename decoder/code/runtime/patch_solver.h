/*
 * Finds out from Arm trace which sites of a kernel are patched. Every branch takes an atom, so a
 * jump that became a nop shows. Between two addresses, the code is tried with each state of the
 * sites on the way, and what all walks that fit the atoms have in common is true.
 */
#pragma once

#include "decoder/code/isa/instruction.h"
#include "decoder/code/runtime/boot_patches.h"

enum {
	MOST_STRETCH_ATOMS = 192
};

enum stretch_end {
	STRETCH_OPEN,
	STRETCH_AT_TARGET,    /* the last atom led to `end` */
	STRETCH_AT_EXCEPTION, /* the flow ran on from the last atom, up to `end` */
};

/* The trace from one address to the next. It has no padding, as it is hashed. */
struct stretch {
	uint64_t start, end;
	uint64_t atoms[MOST_STRETCH_ATOMS / 64]; /* oldest lowest */
	uint16_t count;
	uint16_t ending; /* enum stretch_end */
	uint16_t isa;
	uint16_t has_return_stack; /* so a return may have no address */
};

struct patch_solver {
	struct boot_patches *patches;
	struct index_map seen;
	VEC(struct stretch) undecided;
};

bool patch_solver_add(struct patch_solver *solver, const struct stretch *stretch);

/* Sets the state of each condition that the stretches decide, and frees the solver's memory. */
void patch_solver_finish(struct patch_solver *solver);
