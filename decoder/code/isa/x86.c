/*
 * Lengths and branch classes of x86 instructions. Zydis takes about 100 ns for each, which is most
 * of the time on a program that runs its code once. So two tables size the everyday 64-bit
 * instructions, and Zydis gets the rest.
 */
#include "decoder/code/isa/instruction.h"

#include "decoder/base/bytes.h"
#include "decoder/base/compiler.h"
#include "decoder/code/isa/x86_new.h"

#include <Zydis/Zydis.h>

enum {
	MAX_PREFIXES = 3,
	LONGEST_COMMON = 24, /* the tables' reads stay below this */
};

/*
 * What follows each opcode:
 *   .  nothing         b  imm8          z  imm16 or imm32     v  imm16, imm32 or imm64
 *   m  ModRM           B  ModRM, imm8   Z  ModRM, imm16 or imm32
 *   t  F6 and F7: ModRM, and an immediate for TEST            f  FF: ModRM picks the operation
 *   c  Jcc rel8        C  Jcc rel32     j  JMP rel8           J  JMP rel32
 *   K  CALL rel32      R  RET           p  a legacy prefix    ?  ask Zydis
 */
static const char one_byte_forms[] = "mmmmbz??mmmmbz??" /* 0 */
				     "mmmmbz??mmmmbz??" /* 1 */
				     "mmmmbzp?mmmmbzp?" /* 2 */
				     "mmmmbzp?mmmmbzp?" /* 3 */
				     "????????????????" /* 4 */
				     "................" /* 5 */
				     "???mppp?zZbB????" /* 6 */
				     "cccccccccccccccc" /* 7 */
				     "BZ?Bmmmmmmmm?m??" /* 8 */
				     "..........??...." /* 9 */
				     "????....bz......" /* A */
				     "bbbbbbbbvvvvvvvv" /* B */
				     "BB?R??BZ?.??????" /* C */
				     "mmmm????????????" /* D */
				     "????????KJ?j????" /* E */
				     "p?pp?.tt......?f" /* F */;

static const char two_byte_forms[] = "????????????????" /* 0 */
				     "mmmmmmmmm?????mm" /* 1 */
				     "????????mmmmmmmm" /* 2 */
				     "????????????????" /* 3 */
				     "mmmmmmmmmmmmmmmm" /* 4 */
				     "mmmmmmmmmmmmmmmm" /* 5 */
				     "mmmmmmmmmmmmmmmm" /* 6 */
				     "BBBBmmm???????mm" /* 7 */
				     "CCCCCCCCCCCCCCCC" /* 8 */
				     "mmmmmmmmmmmmmmmm" /* 9 */
				     "???mBm?????mBm?m" /* A */
				     "mm?m??mmm?Bmmmmm" /* B */
				     "mmBmBBB?........" /* C */
				     "mmmmmmmmmmmmmmmm" /* D */
				     "mmmmmmmmmmmmmmmm" /* E */
				     "mmmmmmmmmmmmmmm?" /* F */;

static struct instruction plain(unsigned size)
{
	return (struct instruction){ .size = (uint8_t)size, .control = CONTROL_NEXT };
}

static struct instruction branch(unsigned size, enum control control, enum auxflow_kind kind,
				 int64_t displacement)
{
	/* A call to the next instruction only fetches the IP, and the CPU does not stack it. */
	if (control == CONTROL_CALL && !displacement)
		control = CONTROL_JUMP;
	return (struct instruction){ .size = (uint8_t)size,
				     .control = (uint8_t)control,
				     .kind = (uint8_t)kind,
				     .displacement = (int32_t)displacement };
}

/* Size 0 if the tables do not cover it. */
static struct instruction decode_common(const uint8_t *code)
{
	const uint8_t *at = code;
	bool narrow = false, wide = false;

	for (; one_byte_forms[*at] == 'p' && at < code + MAX_PREFIXES; at++)
		narrow |= *at == 0x66;
	if ((*at & 0xf0) == 0x40)
		wide = *at++ & 8;

	bool escaped = *at == 0x0f;
	uint8_t opcode = at[escaped];

	at += 1 + escaped;

	unsigned size = (unsigned)(at - code), immediate = narrow && !wide ? 2 : 4;
	unsigned operation = *at >> 3 & 7;

	switch ((escaped ? two_byte_forms : one_byte_forms)[opcode]) {
	case '.':
		return plain(size);
	case 'b':
		return plain(size + 1);
	case 'z':
		return plain(size + immediate);
	case 'v':
		return plain(size + (wide ? 8 : immediate));
	case 'm':
		return plain(size + modrm_size(at));
	case 'B':
		return plain(size + modrm_size(at) + 1);
	case 'Z':
		return plain(size + modrm_size(at) + immediate);
	case 't':
		return plain(size + modrm_size(at) +
			     (operation > 1 ? 0
			      : opcode & 1  ? immediate
					    : 1));
	case 'f':
		size += modrm_size(at);
		if (operation == 2)
			return branch(size, CONTROL_INDIRECT_CALL, AUXFLOW_KIND_CALL, 0);
		if (operation == 4)
			return branch(size, CONTROL_INDIRECT_JUMP, AUXFLOW_KIND_JUMP, 0);
		return plain(operation < 2 || operation == 6 ? size : 0);
	case 'c':
		return branch(size + 1, CONTROL_CONDITIONAL, AUXFLOW_KIND_CONDITIONAL, (int8_t)*at);
	case 'C':
		return branch(size + 4, CONTROL_CONDITIONAL, AUXFLOW_KIND_CONDITIONAL,
			      (int32_t)load32(at));
	case 'j':
		return branch(size + 1, CONTROL_JUMP, AUXFLOW_KIND_JUMP, (int8_t)*at);
	case 'J':
		return branch(size + 4, CONTROL_JUMP, AUXFLOW_KIND_JUMP, (int32_t)load32(at));
	case 'K':
		return branch(size + 4, CONTROL_CALL, AUXFLOW_KIND_CALL, (int32_t)load32(at));
	case 'R':
		return branch(size, CONTROL_RETURN, AUXFLOW_KIND_RETURN, 0);
	default:
		return plain(0);
	}
}

static struct instruction classify(const ZydisDecodedInstruction *decoded)
{
	bool direct = decoded->raw.imm[0].is_relative;
	bool far = decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	int64_t displacement = direct ? decoded->raw.imm[0].value.s : 0;
	unsigned size = decoded->length;

	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return branch(size, direct ? CONTROL_JUMP : CONTROL_INDIRECT_JUMP,
			      AUXFLOW_KIND_JUMP, displacement);
	case ZYDIS_MNEMONIC_CALL:
		if (far)
			return branch(size, CONTROL_INDIRECT_JUMP, AUXFLOW_KIND_CALL, 0);
		return branch(size, direct ? CONTROL_CALL : CONTROL_INDIRECT_CALL,
			      AUXFLOW_KIND_CALL, displacement);
	case ZYDIS_MNEMONIC_RET:
		return branch(size, far ? CONTROL_INDIRECT_JUMP : CONTROL_RETURN,
			      AUXFLOW_KIND_RETURN, 0);
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_VMCALL:
		return branch(size, CONTROL_INDIRECT_JUMP, AUXFLOW_KIND_SYSCALL, 0);
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_SYSEXIT:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UIRET:
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return branch(size, CONTROL_INDIRECT_JUMP, AUXFLOW_KIND_SYSRET, 0);
	case ZYDIS_MNEMONIC_XBEGIN: /* its target is reached only by an abort */
		return plain(size);
	default:
		return direct ? branch(size, CONTROL_CONDITIONAL, AUXFLOW_KIND_CONDITIONAL,
				       displacement)
			      : plain(size);
	}
}

void x86_init_zydis(ZydisDecoder *decoder, enum isa isa)
{
	if (isa == ISA_X86_64)
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	else if (isa == ISA_X86_32)
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
	else
		ZydisDecoderInit(decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
}

NOINLINE struct instruction x86_decode_thoroughly(enum isa isa, const uint8_t *code,
						  size_t available)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;

	/* ERETU and ERETS, which Zydis 4.0 lacks. */
	if (available >= 4 && (code[0] | 1) == 0xf3 && code[1] == 0x0f && code[2] == 0x01 &&
	    code[3] == 0xca)
		return branch(4, CONTROL_INDIRECT_JUMP, AUXFLOW_KIND_SYSRET, 0);
	x86_init_zydis(&decoder, isa);

	ZyanStatus status =
		ZydisDecoderDecodeInstruction(&decoder, NULL, code, available, &decoded);

	if (ZYAN_SUCCESS(status))
		return classify(&decoded);
	if (status == ZYDIS_STATUS_NO_MORE_DATA)
		return (struct instruction){ .control = CONTROL_CUT_OFF };
	return x86_decode_new(isa, code, available);
}

struct instruction x86_decode(enum isa isa, const uint8_t *code, size_t available)
{
	if (likely(isa == ISA_X86_64 && available >= LONGEST_COMMON)) {
		struct instruction instruction = decode_common(code);

		if (likely(instruction.size))
			return instruction;
	}
	return x86_decode_thoroughly(isa, code, available);
}
