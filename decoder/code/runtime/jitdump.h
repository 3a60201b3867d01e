/*
 * A jitdump file: the code that a JIT compiler made, with the time and address of each function.
 * The file itself serves as the image, and a function's offset in it as its link address.
 */
#pragma once

#include "decoder/code/find/match.h"

struct jit_function {
	uint64_t time; /* on the file's clock */
	uint64_t address, size, file_offset;
};

struct jitdump {
	bool counts_ticks;                  /* else its clock is the one that perf's -k chose */
	VEC(struct jit_function) functions; /* in file order; one that moved is listed again */
};

struct fit check_jitdump(const struct dso *dso, const struct image *image);

/* Reads up to any damage, and gives @image its symbols. */
bool jitdump_read(struct jitdump *dump, struct auxflow_code *store, struct image *image);
