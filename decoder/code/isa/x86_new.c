/*
 * Instructions that are newer than Zydis. Each opcode map gives all its instructions one shape, so
 * their size is known before they are. None of them is a branch, but REX2 can stand before one.
 */
#include "decoder/code/isa/x86_new.h"

#include "decoder/base/compiler.h"

#include <string.h>

enum {
	LONGEST = 15,
	VEX3 = 0xc4,
	VEX2 = 0xc5,
	EVEX = 0x62,
	REX2 = 0xd5,
	NO_SHAPE = -1,
};

static const struct instruction INVALID = { .control = CONTROL_INVALID };

static bool is_among(uint8_t byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

/* APX's map 4 has the old integer instructions, with their old immediates. */
static int promoted_immediate(const uint8_t *opcode, bool narrow)
{
	bool is_test = (opcode[0] | 1) == 0xf7 && (opcode[1] >> 3 & 7) < 2;

	if (is_among(*opcode, "\x69\x81") || (is_test && *opcode & 1))
		return narrow ? 2 : 4;
	return is_test || is_among(*opcode, "\x24\x2c\x6b\x80\x83\xc0\xc1");
}

/* The size of what follows ModRM. */
static int immediate_in_map(unsigned map, uint8_t opcode)
{
	switch (map) {
	case 1:
		return is_among(opcode, "\x70\x71\x72\x73\xc2\xc4\xc5\xc6");
	case 2:
	case 5:
	case 6:
		return 0;
	case 3:
		return 1;
	case 7:
		return 4;
	default:
		return NO_SHAPE;
	}
}

/* Moves @at to the opcode. */
static int read_vector_prefix(const uint8_t **at)
{
	const uint8_t *prefix = *at;
	unsigned map = *prefix == VEX2 ? 1 : prefix[1] & (*prefix == EVEX ? 7U : 31U);

	*at += *prefix == VEX2 ? 2 : *prefix == VEX3 ? 3 : 4;
	if (*prefix == EVEX && map == 4)
		return promoted_immediate(*at, (prefix[2] & 0x83) == 1);
	return immediate_in_map(map, **at);
}

/* Likewise. Of the two-byte opcodes, only the groups still grow. */
static int read_escape(const uint8_t **at)
{
	uint8_t second = *++*at;

	if (second == 0x38 || second == 0x3a) {
		++*at;
		return second == 0x3a;
	}
	return second <= 1 || is_among(second, "\x0d\x18\x1c\x1e\xae\xc7") ? 0 : NO_SHAPE;
}

/* REX2 stands for REX and, if its top bit is set, for the escape byte. */
static struct instruction decode_rex2(const uint8_t *code, size_t prefixes)
{
	const uint8_t *rex2 = code + prefixes;
	bool escapes = rex2[1] & 0x80;
	unsigned reserved_rows = escapes ? 1 << 3 | 1 << 8 : 1 << 4 | 1 << 7 | 1 << 10 | 1 << 14;
	uint8_t old[2 * LONGEST], *at = mempcpy(old, code, prefixes);

	/* JMPABS holds its target, but the trace states that too. */
	if (!(rex2[1] & 0x88) && rex2[2] == 0xa1)
		return (struct instruction){ .size = (uint8_t)(prefixes + 11),
					     .control = CONTROL_INDIRECT_JUMP,
					     .kind = AUXFLOW_KIND_JUMP };
	if (reserved_rows >> (rex2[2] >> 4) & 1 ||
	    (!escapes &&
	     is_among(rex2[2], "\x0f\x26\x2e\x36\x3e\x62\x64\x65\x66\x67\xc4\xc5\xd5\xf0\xf2\xf3")))
		return INVALID;
	*at++ = 0x40 | (rex2[1] & 15);
	if (escapes)
		*at++ = 0x0f;
	memcpy(at, rex2 + 2, LONGEST - prefixes);

	struct instruction instruction = x86_decode_thoroughly(ISA_X86_64, old, LONGEST);

	instruction.size += !escapes;
	return instruction;
}

static struct instruction decode_by_map(enum isa isa, const uint8_t *code)
{
	const uint8_t *at = code;
	bool is_64 = isa == ISA_X86_64, allows_vector = true;
	int immediate = NO_SHAPE;

	for (; at < code + LONGEST && is_among(*at, "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3");
	     at++) {
		if (*at == 0x67 && !is_64)
			return INVALID; /* 16-bit addresses */
		allows_vector &= *at != 0x66 && *at < 0xf0;
	}
	if (*at == REX2 && is_64)
		return decode_rex2(code, (size_t)(at - code));
	/* In 32-bit code these bytes are old instructions, unless ModRM names a register. */
	if ((*at == VEX2 || *at == VEX3 || *at == EVEX) && allows_vector &&
	    (is_64 || at[1] >= 0xc0)) {
		immediate = read_vector_prefix(&at);
	} else {
		at += is_64 && (*at & 0xf0) == 0x40;
		if (*at == 0x0f)
			immediate = read_escape(&at);
	}
	if (immediate == NO_SHAPE)
		return INVALID;
	return (struct instruction){ .size = (uint8_t)(at + 1 + modrm_size(at + 1) + immediate -
						       code),
				     .control = CONTROL_NEXT };
}

struct instruction x86_decode_new(enum isa isa, const uint8_t *code, size_t available)
{
	uint8_t padded[3 * LONGEST] = { 0 };

	if (isa == ISA_X86_16)
		return INVALID;
	memcpy(padded, code, MIN(available, LONGEST));

	struct instruction instruction = decode_by_map(isa, padded);

	if (instruction.control >= CONTROL_INVALID || instruction.size > LONGEST)
		return INVALID;
	return instruction.size > available ? (struct instruction){ .control = CONTROL_CUT_OFF }
					    : instruction;
}
