/* What the two files for x86 share. */
#pragma once

#include "decoder/code/isa/instruction.h"

/* The ModRM byte with its SIB byte and displacement. */
static inline unsigned modrm_size(const uint8_t *modrm)
{
	static const uint8_t displacement_sizes[4] = { 0, 1, 4, 0 };
	unsigned mod = modrm[0] >> 6, rm = modrm[0] & 7;
	bool has_sib = mod != 3 && rm == 4;
	unsigned base = has_sib ? modrm[1] & 7U : rm;

	return 1U + has_sib + (mod == 0 && base == 5 ? 4U : displacement_sizes[mod]);
}

/* For bytes that Zydis refuses. */
struct instruction x86_decode_new(enum isa isa, const uint8_t *code, size_t available);
