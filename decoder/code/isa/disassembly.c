#include "decoder/code/isa/disassembly.h"

#include "decoder/base/lazy_library.h"
#include "decoder/code/store_problems.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>

#define QUOTED(text) #text
#define CAPSTONE_SONAME(major) "libcapstone.so." QUOTED(major)

struct capstone {
	LAZY_POINTER(cs_open);
	LAZY_POINTER(cs_close);
	LAZY_POINTER(cs_disasm);
	LAZY_POINTER(cs_free);
	LAZY_POINTER(cs_errno);
};

struct disassembler {
	struct lazy_library library;
	struct capstone api;
	csh handles[ISA_COUNT];
};

static char *put_bytes(char *out, const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++)
		out += sprintf(out, i ? ",0x%02x" : ".byte 0x%02x", bytes[i]);
	return out;
}

static char *put_x86(char *out, enum isa isa, const uint8_t *bytes, size_t size, uint64_t address)
{
	static const ZydisFormatterProperty unpadded[] = {
		ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_FORMATTER_PROP_DISP_PADDING,
		ZYDIS_FORMATTER_PROP_IMM_PADDING
	};
	ZydisDecoder decoder;
	ZydisFormatter formatter;
	ZydisDecodedInstruction instruction;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

	x86_init_zydis(&decoder, isa);
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL,
				  ZYAN_TRUE);
	for (size_t i = 0; i < ARRAY_COUNT(unpadded); i++)
		ZydisFormatterSetProperty(&formatter, unpadded[i], ZYDIS_PADDING_DISABLED);
	if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &instruction, operands)) ||
	    !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &instruction, operands,
							  instruction.operand_count_visible, out,
							  LONGEST_ASSEMBLY, address, NULL)))
		return put_bytes(out, bytes, x86_decode(isa, bytes, size).size);

	char *end = out + strlen(out), *operand = strrchr(out, ' ');
	bool is_indirect = (instruction.mnemonic == ZYDIS_MNEMONIC_CALL ||
			    instruction.mnemonic == ZYDIS_MNEMONIC_JMP) &&
			   (operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER ||
			    operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY);

	/* AT&T syntax has a star there, which Zydis 4.0 leaves out. */
	if (!is_indirect || !operand || strchr(out, '*'))
		return end;
	memmove(operand + 2, operand + 1, (size_t)(end - operand - 1));
	operand[1] = '*';
	return end + 1;
}

/* 0 if capstone is not on this machine. */
static csh capstone_for(struct auxflow_code *store, enum isa isa)
{
	static const struct lazy_symbol symbols[] = {
		LAZY_SYMBOL(struct capstone, cs_open),   LAZY_SYMBOL(struct capstone, cs_close),
		LAZY_SYMBOL(struct capstone, cs_disasm), LAZY_SYMBOL(struct capstone, cs_free),
		LAZY_SYMBOL(struct capstone, cs_errno),
	};
	struct disassembler *own = store->disassembler;

	if (!own)
		own = store->disassembler = calloc(1, sizeof *own);
	if (!store_check(store, own) ||
	    !store_load_library(store, &own->library, CAPSTONE_SONAME(CS_API_MAJOR), symbols,
				ARRAY_COUNT(symbols), &own->api,
				"Arm instructions are shown as numbers"))
		return 0;
	if (!own->handles[isa])
		store_check(store,
			    own->api.cs_open(isa_is_aarch32(isa) ? CS_ARCH_ARM : CS_ARCH_ARM64,
					     isa_is_thumb(isa) ? CS_MODE_THUMB : CS_MODE_ARM,
					     &own->handles[isa]) != CS_ERR_MEM);
	return own->handles[isa];
}

/* As objdump shows what is too new for it. Thumb has its upper half first. */
static char *put_unknown(char *out, enum isa isa, const uint8_t *bytes, size_t size)
{
	size_t swap = isa_is_thumb(isa) && size == 4 ? 2 : 0;

	out = stpcpy(out, ".inst 0x");
	while (size--)
		out += sprintf(out, "%02x", bytes[size ^ swap]);
	return out;
}

static char *put_arm(char *out, struct auxflow_code *store, enum isa isa, const uint8_t *bytes,
		     size_t size, uint64_t address)
{
	csh handle = capstone_for(store, isa);
	cs_insn *instruction;

	if (!handle ||
	    !store->disassembler->api.cs_disasm(handle, bytes, size, address, 1, &instruction)) {
		store_check(store,
			    !handle || store->disassembler->api.cs_errno(handle) != CS_ERR_MEM);
		return put_unknown(out, isa, bytes, size);
	}
	out += sprintf(out, "%s%s%s", instruction->mnemonic, *instruction->op_str ? " " : "",
		       instruction->op_str);
	store->disassembler->api.cs_free(instruction, 1);
	return out;
}

char *put_assembly(char *out, struct auxflow_code *store, enum isa isa, const uint8_t *bytes,
		   size_t size, uint64_t address)
{
	if (isa_is_x86(isa))
		return put_x86(out, isa, bytes, size, address);
	pthread_mutex_lock(&store->lock);
	out = put_arm(out, store, isa, bytes, size, address);
	pthread_mutex_unlock(&store->lock);
	return out;
}

void disassembler_destroy(struct disassembler *disassembler)
{
	if (!disassembler)
		return;
	for (size_t i = 0; i < ARRAY_COUNT(disassembler->handles); i++)
		if (disassembler->handles[i])
			disassembler->api.cs_close(&disassembler->handles[i]);
	lazy_library_close(&disassembler->library);
	free(disassembler);
}
