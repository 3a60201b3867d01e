#include "record/isa.h"

#include <Zydis/Zydis.h>
#include <inttypes.h>

static enum block_end classify_x86(const ZydisDecodedInstruction *decoded)
{
	bool direct = decoded->raw.imm[0].is_relative;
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
		return END_SYSCALL;
	default:
		return END_PLAIN;
	}
}

static struct instruction decode_x86(uint64_t address, const uint8_t *code, size_t size)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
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

static struct instruction decode_a64(uint64_t address, const uint8_t *code, size_t size)
{
	struct instruction instruction = { .length = 4, .kind = END_PLAIN };
	if (size < instruction.length)
		die("the instruction at %" PRIx64 " is cut short", address);
	uint32_t word = 0;
	for (unsigned i = 0; i < instruction.length; i++)
		word |= (uint32_t)code[i] << 8 * i;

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

struct instruction isa_decode(enum arch arch, uint64_t address, const uint8_t *code, size_t size)
{
	return (arch == ARCH_X86_64 ? decode_x86 : decode_a64)(address, code, size);
}
