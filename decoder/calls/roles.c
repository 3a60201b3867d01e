#include "decoder/calls/roles.h"

#include "decoder/base/bytes.h"
#include "decoder/code/symbols/names.h"

#include <fnmatch.h>
#include <gelf.h>

enum {
	LONGEST_SWITCH = 1024, /* bytes of a function that switches stacks */
	LOADS = 1,             /* from memory, or from a register that calls do not preserve */
	RESTORES = 2,          /* from the frame pointer, as after alloca */
};

static unsigned x86_stack_use(enum isa isa, const uint8_t *code, size_t size)
{
	enum {
		SP = 4,
		BP = 5,
		NOT_PRESERVED = 0x0fc7
	};
	unsigned rex = isa == ISA_X86_64 && (code[0] & 0xf8) == 0x48 ? code[0] : 0;

	if (size == 1)
		return code[0] == 0xc9 ? RESTORES : code[0] == 0x5c; /* leave; pop %rsp */
	if (size < 2U + !!rex || (isa == ISA_X86_64 && !rex))
		return 0;
	code += !!rex;

	bool is_direct = code[1] >> 6 == 3,
	     has_index = !is_direct && (code[1] & 7) == SP && size > 2U + !!rex;
	unsigned reg = (code[1] >> 3 & 7) | (rex & 4) << 1,
		 other = (code[1 + has_index] & 7) | (rex & 1) << 3;
	bool is_relative = code[1] >> 6 == 0 && (code[1 + has_index] & 7) == BP;

	if (code[0] == 0x89 && is_direct && other == SP)
		other = reg;
	else if ((code[0] != 0x8b && code[0] != 0x8d && code[0] != 0x87) || reg != SP)
		return 0;
	if (other == BP && !is_relative)
		return RESTORES;
	if (is_direct || code[0] == 0x8d)
		return NOT_PRESERVED >> other & LOADS;
	return other != SP;
}

static unsigned a64_stack_use(uint32_t word)
{
	enum {
		LAST_NOT_PRESERVED = 18,
		FRAME_POINTER = 29
	};
	unsigned source = word >> 5 & 31;

	if ((word & 0xbf80001f) != 0x9100001f) /* ADD or SUB of a number, into SP */
		return 0;
	return source == FRAME_POINTER ? RESTORES : source <= LAST_NOT_PRESERVED;
}

/* Of SP from the register @source. T32 has its frame pointer in r7, and A32 in r11. */
static unsigned aarch32_move_use(unsigned source)
{
	return source == 7 || source == 11 ? RESTORES : source != 13;
}

static unsigned a32_stack_use(uint32_t word)
{
	unsigned base = word >> 16 & 15;

	if ((word & 0x0feffff0) == 0x01a0d000) /* MOV */
		return aarch32_move_use(word & 15);
	if ((word & 0x0ff0f000) == 0x0240d000 || (word & 0x0ff0f000) == 0x0280d000) /* SUB, ADD */
		return aarch32_move_use(base);
	if ((word & 0x0e50f000) == 0x0410d000 || (word & 0x0e102000) == 0x08102000) /* LDR, LDM */
		return word >> 28 == 15 ? 0 : aarch32_move_use(base);
	return 0;
}

static unsigned t32_stack_use(const uint8_t *code, size_t size)
{
	unsigned first = load16(code);

	if (size == 2)
		return (first & 0xff87) == 0x4685 ? aarch32_move_use(first >> 3 & 15) : 0; /* MOV */
	return (first & 0xff70) == 0xf850 && load16(code + 2) >> 12 == 13                  /* LDR */
		       ? aarch32_move_use(first & 15)
		       : 0;
}

static unsigned stack_uses(enum isa isa, const uint8_t *code, size_t size)
{
	unsigned uses = 0;

	for (size_t at = 0, length; at < size; at += length) {
		length = instruction_decode(isa, code + at, size - at).size;
		if (!length || length > size - at)
			break;
		if (isa_is_x86(isa))
			uses |= x86_stack_use(isa, code + at, length);
		else if (isa_is_thumb(isa))
			uses |= t32_stack_use(code + at, length);
		else
			uses |= (isa_is_aarch32(isa) ? a32_stack_use
						     : a64_stack_use)(load32(code + at));
	}
	return uses;
}

bool code_loads_stack_pointer(enum isa isa, const uint8_t *code, size_t size)
{
	return stack_uses(isa, code, size) & LOADS;
}

static void read_code(struct function *function, const struct image *image)
{
	const struct symbol *symbol = function->symbol;
	const uint8_t *code = image_bytes_at(image, symbol->address, symbol->size);
	bool is_wide = gelf_getclass(image->elf) == ELFCLASS64;
	enum isa isa = image->architecture == ARCHITECTURE_X86 ? is_wide ? ISA_X86_64 : ISA_X86_32
		       : is_wide                               ? ISA_A64
							       : ISA_A32;
	GElf_Ehdr header;

	if (image->symbols)
		symbols_find_isa(image->symbols, symbol->address, &isa);
	function->starts_process |= gelf_getehdr(image->elf, &header) &&
				    header.e_entry - isa_is_thumb(isa) == symbol->address;
	function->may_switch_stacks = code && symbol->size <= LONGEST_SWITCH &&
				      stack_uses(isa, code, symbol->size) == LOADS;
}

static bool is_thunk(const char *name)
{
	static const char *const patterns[] = {
		"*_return_thunk",
		"__x86_indirect_*thunk*",
		"__llvm_*retpoline_*",
		"srso_*safe_ret",
		"__SCT__*",
		"__*_veneer",
		"__AArch64*Thunk_*",
		"__ARM*Thunk_*",
		"__Thumb*Thunk_*",
		"__*_from_thumb",
		"__*_from_arm",
	};

	/* Nearly every name is ruled out by this alone. */
	if (strncmp(name, "__", 2) != 0 && !strstr(name, "_ret"))
		return false;
	for (size_t i = 0; i < ARRAY_COUNT(patterns); i++)
		if (!fnmatch(patterns[i], name, 0))
			return true;
	return false;
}

void find_role(struct function *function)
{
	const struct symbol *symbol = function->symbol;
	const struct image *image = function->dso->image;
	const char *name = symbol->name ?: "", *part = name_part_suffix(name);

	if (symbol->kind == SYMBOL_STUB)
		function->role = ROLE_STUB;
	else if (symbol->kind == SYMBOL_PART || part)
		function->role = ROLE_PART;
	else
		function->role = is_thunk(name) ? ROLE_THUNK : ROLE_PLAIN;
	if (function->in_kernel && !strcmp(name, "__schedule"))
		function->family = SCHEDULER_FAMILY;
	else if (symbol->name)
		function->family = hash_bytes(name, part ? (size_t)(part - name) : strlen(name)) +
				   (uintptr_t)function->dso;
	function->saves_context =
		strstr(name, "setjmp") || strstr(name, "getcontext") || strstr(name, "swapcontext");
	function->loads_context = strstr(name, "longjmp") || strstr(name, "setcontext") ||
				  strstr(name, "swapcontext");
	function->resumes_unwinding = strstr(name, "_Unwind_Resume");
	function->starts_process = !strcmp(name, "_start");
	if (image && image->is_elf && !function->in_kernel)
		read_code(function, image);
}
