/* Lengths and branch classes of x86 and Arm instructions. */
#pragma once

#include "common/run.h"

struct instruction {
	uint8_t length;
	enum block_end kind;
	uint64_t target; /* of a direct branch, but 0 in A32 and T32 */
	bool repeats;    /* has a REP prefix */
};

struct instruction isa_decode(enum arch arch, enum mode mode, uint64_t address, const uint8_t *code,
			      size_t size);
