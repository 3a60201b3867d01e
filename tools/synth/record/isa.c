#include "record/isa.h"

#include <Zydis/Zydis.h>
#include <inttypes.h>

static enum block_end classify_x86(const ZydisDecodedInstruction *decoded)
{
	bool direct = decoded->raw.imm[0].is_relative;
	if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
		return END_INDIRECT_JUMP;
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_PTWRITE:
		return decoded->operand_width == 64 ? END_PTWRITE_8 : END_PTWRITE_4;
	case ZYDIS_MNEMONIC_XBEGIN:
		return END_XBEGIN;
	case ZYDIS_MNEMONIC_XEND:
		return END_XEND;
	case ZYDIS_MNEMONIC_XABORT:
		return END_XABORT;
	default:
		break;
	}
	switch (decoded->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return END_CONDITIONAL;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return direct ? END_JUMP : END_INDIRECT_JUMP;
	case ZYDIS_CATEGORY_CALL:
		return direct ? END_CALL : END_INDIRECT_CALL;
	case ZYDIS_CATEGORY_RET:
		return END_RETURN;
	case ZYDIS_CATEGORY_SYSCALL:
	case ZYDIS_CATEGORY_INTERRUPT:
		return END_SYSCALL;
	default:
		return END_PLAIN;
	}
}

static struct instruction decode_x86(enum mode mode, uint64_t address, const uint8_t *code,
				     size_t size)
{
	static const ZydisMachineMode machine_modes[] = {
		[MODE_64] = ZYDIS_MACHINE_MODE_LONG_64,
		[MODE_32] = ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
		[MODE_16] = ZYDIS_MACHINE_MODE_LONG_COMPAT_16,
	};
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;
	ZydisDecoderInit(&decoder, machine_modes[mode],
			 mode == MODE_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, &decoded)))
		die("cannot decode the instruction at %" PRIx64, address);
	return (struct instruction){
		.length = decoded.length,
		.kind = classify_x86(&decoded),
		.target = address + decoded.length + decoded.raw.imm[0].value.u,
		.repeats = decoded.attributes &
			   (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE),
	};
}

static const struct a64_pattern {
	uint32_t mask, value;
	enum block_end kind;
	unsigned offset_shift, offset_bits;
} a64_patterns[] = {
	{ 0xfc000000, 0x14000000, END_JUMP, 0, 26 },         /* B */
	{ 0xfc000000, 0x94000000, END_CALL, 0, 26 },         /* BL */
	{ 0xff000000, 0x54000000, END_CONDITIONAL, 5, 19 },  /* B.cond */
	{ 0x7e000000, 0x34000000, END_CONDITIONAL, 5, 19 },  /* CBZ, CBNZ */
	{ 0x7e000000, 0x36000000, END_CONDITIONAL, 5, 14 },  /* TBZ, TBNZ */
	{ 0xfeff0000, 0xd61f0000, END_INDIRECT_JUMP, 0, 0 }, /* BR, BRAA... */
	{ 0xfeff0000, 0xd63f0000, END_INDIRECT_CALL, 0, 0 }, /* BLR, BLRAA... */
	{ 0xffff0000, 0xd65f0000, END_RETURN, 0, 0 },        /* RET, RETAA... */
	{ 0xffe0001f, 0xd4000001, END_SYSCALL, 0, 0 },       /* SVC */
	{ 0xfffff0ff, 0xd50330df, END_ISB, 0, 0 },
};

static uint32_t get_word(uint64_t address, const uint8_t *code, size_t size)
{
	uint32_t word = 0;
	if (size < sizeof(word))
		die("the instruction at %" PRIx64 " is cut short", address);
	for (unsigned i = 0; i < sizeof(word); i++)
		word |= (uint32_t)code[i] << 8 * i;
	return word;
}

static struct instruction decode_a64(uint64_t address, const uint8_t *code, size_t size)
{
	struct instruction instruction = { .length = 4, .kind = END_PLAIN };
	uint32_t word = get_word(address, code, size);
	for (size_t i = 0; i < COUNT_OF(a64_patterns); i++) {
		const struct a64_pattern *pattern = &a64_patterns[i];
		if ((word & pattern->mask) != pattern->value)
			continue;
		uint64_t range = BIT(pattern->offset_bits);
		uint64_t field = (word >> pattern->offset_shift) % range;
		instruction.kind = pattern->kind;
		instruction.target = address + 4 * (field < range / 2 ? field : field - range);
	}
	return instruction;
}

/*
 * The first that fits counts. Any of these can be conditional, which shows where the flow goes on
 * after it. A 32-bit T32 instruction has its first half on top, and a 16-bit one is shifted there.
 */
static const struct aarch32_pattern {
	enum mode mode;
	uint32_t mask, value;
	enum block_end kind;
} aarch32_patterns[] = {
	{ MODE_32, 0xfffffff0, 0xf57ff060, END_ISB },
	{ MODE_32, 0xfe000000, 0xfa000000, END_CALL }, /* BLX */
	{ MODE_32, 0xf0000000, 0xf0000000, END_PLAIN },
	{ MODE_32, 0x0f000000, 0x0a000000, END_JUMP },
	{ MODE_32, 0x0f000000, 0x0b000000, END_CALL },
	{ MODE_32, 0x0f000000, 0x0f000000, END_SYSCALL },
	{ MODE_32, 0x0ffffff0, 0x012fff30, END_INDIRECT_CALL },
	{ MODE_32, 0x0fb00000, 0x03200000, END_PLAIN },         /* hints */
	{ MODE_32, 0x0c00f000, 0x0000f000, END_INDIRECT_JUMP }, /* BX, and arithmetic into PC */
	{ MODE_32, 0x0e000010, 0x06000010, END_PLAIN },         /* UDIV and other media */
	{ MODE_32, 0x0c50f000, 0x0410f000, END_INDIRECT_JUMP }, /* LDR */
	{ MODE_32, 0x0e108000, 0x08108000, END_RETURN },        /* LDM */

	{ MODE_16, 0xff000000, 0xdf000000, END_SYSCALL },
	{ MODE_16, 0xf0000000, 0xd0000000, END_CONDITIONAL },
	{ MODE_16, 0xf8000000, 0xe0000000, END_JUMP },
	{ MODE_16, 0xf5000000, 0xb1000000, END_CONDITIONAL }, /* CBZ, CBNZ */
	{ MODE_16, 0xff800000, 0x47800000, END_INDIRECT_CALL },
	{ MODE_16, 0xff800000, 0x47000000, END_INDIRECT_JUMP }, /* BX */
	{ MODE_16, 0xfd870000, 0x44870000, END_INDIRECT_JUMP }, /* ADD, MOV */
	{ MODE_16, 0xff000000, 0xbd000000, END_RETURN },        /* POP */
	{ MODE_16, 0xfffffff0, 0xf3bf8f60, END_ISB },
	{ MODE_16, 0xfb80d000, 0xf3808000, END_PLAIN }, /* hints and barriers */
	{ MODE_16, 0xf800d000, 0xf0008000, END_CONDITIONAL },
	{ MODE_16, 0xf800d000, 0xf0009000, END_JUMP },
	{ MODE_16, 0xf800c000, 0xf000c000, END_CALL },
	{ MODE_16, 0xfff0ffe0, 0xe8d0f000, END_INDIRECT_JUMP }, /* TBB, TBH */
	{ MODE_16, 0xfe508000, 0xe8108000, END_RETURN },        /* LDM */
	{ MODE_16, 0xff70f000, 0xf850f000, END_INDIRECT_JUMP }, /* LDR */
};

static struct instruction decode_aarch32(enum mode mode, uint64_t address, const uint8_t *code,
					 size_t size)
{
	uint32_t word = get_word(address, code, size);
	if (mode == MODE_16)
		word = word << 16 | word >> 16;
	struct instruction instruction = { .length = mode == MODE_16 && word < 0xe8000000 ? 2 : 4 };
	for (size_t i = COUNT_OF(aarch32_patterns); i--;) {
		const struct aarch32_pattern *pattern = &aarch32_patterns[i];
		if (pattern->mode == mode && (word & pattern->mask) == pattern->value)
			instruction.kind = pattern->kind;
	}
	return instruction;
}

struct instruction isa_decode(enum arch arch, enum mode mode, uint64_t address, const uint8_t *code,
			      size_t size)
{
	if (arch == ARCH_AARCH64)
		return decode_a64(address, code, size);
	return (arch == ARCH_ARM ? decode_aarch32 : decode_x86)(mode, address, code, size);
}
