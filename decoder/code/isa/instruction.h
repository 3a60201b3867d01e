/* What the flow needs to know of one instruction: its size and where it can go. */
#pragma once

#include "auxflow.h"

enum isa {
	ISA_X86_64,
	ISA_X86_32,
	ISA_X86_16,
	ISA_A64,
	ISA_A32, /* even, and T32 has the next number: bit 0 is the Thumb bit */
	ISA_T32,
	/* WFI and WFE take an atom. */
	ISA_A32_TRACED_WAITS,
	ISA_T32_TRACED_WAITS,
	ISA_A64_TRACED_WAITS,
	ISA_COUNT,
};

enum control {
	CONTROL_CONDITIONAL,
	CONTROL_JUMP,
	CONTROL_CALL,     /* pushes its return address */
	CONTROL_WAYPOINT, /* Arm: takes an atom, but goes on to the next instruction */
	CONTROL_NEXT,     /* needs no trace, and goes on to the next instruction */
	CONTROL_RETURN,
	CONTROL_INDIRECT_JUMP,
	CONTROL_INDIRECT_CALL,
	CONTROL_INVALID,
	CONTROL_CUT_OFF, /* the code ends inside the instruction */
};

struct instruction {
	uint8_t size;
	uint8_t control; /* enum control */
	uint8_t kind;    /* enum auxflow_kind, if it is taken */
	/* These two are for A32 and T32, where calls and returns can have a condition too. */
	bool may_fall_through : 1;
	bool changes_set : 1; /* the direct target is in the other one */
	int32_t displacement; /* of a direct branch's target from the next instruction */
};

struct instruction x86_decode(enum isa isa, const uint8_t *code, size_t available);
/* The same without the quick tables, which x86_decode() falls back on. */
struct instruction x86_decode_thoroughly(enum isa isa, const uint8_t *code, size_t available);

struct ZydisDecoder_;
void x86_init_zydis(struct ZydisDecoder_ *decoder, enum isa isa);

struct instruction a64_decode(enum isa isa, const uint8_t *code, size_t available);
struct instruction aarch32_decode(enum isa isa, const uint8_t *code, size_t available);

/* The address that an A64 ADRP at @address gives. */
uint64_t adrp_page(uint32_t adrp, uint64_t address);

enum {
	THUMB_LOOK_BACK = 64
};

/*
 * Bytes back to the IT that gives the T32 instruction at @code a condition, or 0. The flow may have
 * come into the block's middle, so this reads the @before bytes; THUMB_LOOK_BACK are enough.
 */
size_t thumb_it_distance(const uint8_t *code, size_t before);
/* A T32 @branch also depends on that, and on its @address. */
struct instruction thumb_in_place(struct instruction branch, const uint8_t *code, size_t before,
				  uint64_t address);

static inline bool isa_is_x86(enum isa isa)
{
	return isa <= ISA_X86_16;
}

static inline bool isa_is_aarch32(enum isa isa)
{
	return isa >= ISA_A32 && isa <= ISA_T32_TRACED_WAITS;
}

static inline bool isa_is_thumb(enum isa isa)
{
	return isa == ISA_T32 || isa == ISA_T32_TRACED_WAITS;
}

static inline struct instruction instruction_decode(enum isa isa, const uint8_t *code,
						    size_t available)
{
	return isa_is_x86(isa)       ? x86_decode(isa, code, available)
	       : isa_is_aarch32(isa) ? aarch32_decode(isa, code, available)
				     : a64_decode(isa, code, available);
}
