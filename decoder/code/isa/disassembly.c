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

/* Capstone knows what Armv8 and the M profile added only in modes that lack older instructions. */
enum mode {
	MODE_A64,
	MODE_A32,
	MODE_A32_V8,
	MODE_T32,
	MODE_T32_V8,
	MODE_T32_M,
	MODE_COUNT
};

struct disassembler {
	struct lazy_library library;
	struct capstone api;
	csh handles[MODE_COUNT];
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
static csh capstone_for(struct auxflow_code *store, enum mode mode)
{
	static const cs_mode flags[MODE_COUNT] = {
		[MODE_A32_V8] = CS_MODE_V8,
		[MODE_T32] = CS_MODE_THUMB,
		[MODE_T32_V8] = CS_MODE_THUMB | CS_MODE_V8,
		[MODE_T32_M] = CS_MODE_THUMB | CS_MODE_MCLASS,
	};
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
	if (!own->handles[mode])
		store_check(store,
			    own->api.cs_open(mode == MODE_A64 ? CS_ARCH_ARM64 : CS_ARCH_ARM,
					     flags[mode], &own->handles[mode]) != CS_ERR_MEM);
	return own->handles[mode];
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

/* The last instruction of the bytes, or NULL if this mode cannot read them all. */
static char *put_last(char *out, struct auxflow_code *store, enum mode mode, const uint8_t *bytes,
		      size_t size, uint64_t address)
{
	csh handle = capstone_for(store, mode);
	const struct capstone *api = handle ? &store->disassembler->api : NULL;
	cs_insn *all;
	size_t count = api ? api->cs_disasm(handle, bytes, size, address, 0, &all) : 0;

	if (!count) {
		store_check(store, !api || api->cs_errno(handle) != CS_ERR_MEM);
		return NULL;
	}

	const cs_insn *last = &all[count - 1];

	out = last->address + last->size == address + size
		      ? out + sprintf(out, "%s%s%s", last->mnemonic, *last->op_str ? " " : "",
				      last->op_str)
		      : NULL;
	api->cs_free(all, count);
	return out;
}

static char *put_arm(char *out, struct auxflow_code *store, enum isa isa, const uint8_t *bytes,
		     size_t size, size_t before, uint64_t address)
{
	bool is_thumb = isa_is_thumb(isa);
	size_t back = is_thumb ? thumb_it_distance(bytes, before) : 0;
	enum mode mode = is_thumb ? MODE_T32 : isa_is_aarch32(isa) ? MODE_A32 : MODE_A64;
	enum mode last = is_thumb ? MODE_T32_M : isa_is_aarch32(isa) ? MODE_A32_V8 : MODE_A64;
	char *end = NULL;

	for (; !end && mode <= last; mode++)
		end = put_last(out, store, mode, bytes - back, size + back, address - back);
	return end ?: put_unknown(out, isa, bytes, size);
}

char *put_assembly(char *out, struct auxflow_code *store, enum isa isa, const uint8_t *bytes,
		   size_t size, size_t before, uint64_t address)
{
	if (isa_is_x86(isa))
		return put_x86(out, isa, bytes, size, address);
	pthread_mutex_lock(&store->lock);
	out = put_arm(out, store, isa, bytes, size, before, address);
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
