/* What the flow needs to know of one instruction: its size and where it can go. */
#pragma once

#include "auxflow.h"

enum isa {
	ISA_X86_64,
	ISA_X86_32,
	ISA_X86_16,
	ISA_A64,
	ISA_A64_TRACED_WAITS, /* WFI and WFE take an atom */
	ISA_A32,
	ISA_T32,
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
	uint8_t control;      /* enum control */
	uint8_t kind;         /* enum auxflow_kind, if it is taken */
	int32_t displacement; /* of a direct branch's target from the next instruction */
};

struct instruction x86_decode(enum isa isa, const uint8_t *code, size_t available);
/* The same without the quick tables, which x86_decode() falls back on. */
struct instruction x86_decode_thoroughly(enum isa isa, const uint8_t *code, size_t available);

struct ZydisDecoder_;
void x86_init_zydis(struct ZydisDecoder_ *decoder, enum isa isa);

/* For A32 and T32 only the size is filled in: OpenCSD follows that code. */
struct instruction arm_decode(enum isa isa, const uint8_t *code, size_t available);

static inline bool isa_is_x86(enum isa isa)
{
	return isa <= ISA_X86_16;
}

static inline struct instruction instruction_decode(enum isa isa, const uint8_t *code,
						    size_t available)
{
	return isa_is_x86(isa) ? x86_decode(isa, code, available)
			       : arm_decode(isa, code, available);
}
