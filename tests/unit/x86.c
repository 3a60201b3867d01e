/* The quick x86 decoder against Zydis. */
#include "decoder/base/compiler.h"
#include "decoder/code/isa/instruction.h"
#include "tests/unit/unit.h"

#include <string.h>

enum {
	LONGEST = 15
};

/* The quick one does not look for operands that make an instruction invalid: those never run. */
static unsigned check(enum isa isa, const uint8_t *code, size_t available)
{
	struct instruction quick = x86_decode(isa, code, available);
	struct instruction sure = x86_decode_thoroughly(isa, code, available);

	if (quick.control < CONTROL_INVALID)
		assert_in_range(quick.size, 1, available);
	if (sure.control == CONTROL_INVALID)
		return 1;
	if (quick.control != sure.control || (sure.control != CONTROL_CUT_OFF &&
					      (quick.size != sure.size || quick.kind != sure.kind ||
					       quick.displacement != sure.displacement)))
		fail_msg("isa %d, %02x %02x %02x %02x of %zu: size %d for %d, control %d for %d",
			 isa, code[0], code[1], code[2], code[3], available, quick.size, sure.size,
			 quick.control, sure.control);
	return MAX(sure.size, 1U);
}

static void compiled_code(void **state)
{
	static uint8_t program[1 << 20];
	FILE *file = fopen("/proc/self/exe", "rb");

	(void)state;
	assert_non_null(file);

	size_t size = fread(program, 1, sizeof program, file);

	fclose(file);
	assert_true(size > LONGEST);
	for (size_t at = 0; at + LONGEST < size;)
		at += check(ISA_X86_64, program + at, LONGEST);
}

static void random_bytes(void **state)
{
	static const uint8_t leads[] = {
		0x0f, 0x0f, 0x66, 0x67, 0xf2, 0xf3, 0x48, 0x41, 0x2e, 0xff
	};

	(void)state;
	for (unsigned i = 0; i < 1000000; i++) {
		uint64_t words[] = { next_random(), next_random() };
		uint8_t code[sizeof words];

		memcpy(code, words, sizeof code);
		for (uint64_t lead = next_random() % 4; lead--;)
			code[lead] = leads[next_random() % sizeof leads];
		check(i % 4 < 2    ? ISA_X86_64
		      : i % 4 == 2 ? ISA_X86_32
				   : ISA_X86_16,
		      code, i % 7 ? LONGEST : 1 + next_random() % LONGEST);
	}
}

static void newer_than_zydis(void **state)
{
	const uint8_t jmpabs[LONGEST] = { 0xd5, 0x00, 0xa1 },
		      eretu[LONGEST] = { 0xf3, 0x0f, 0x01, 0xca },
		      clac_with_segment[LONGEST] = { 0x2e, 0x0f, 0x01, 0xca };

	(void)state;
	assert_int_equal(x86_decode(ISA_X86_64, jmpabs, LONGEST).size, 11);
	assert_int_equal(x86_decode(ISA_X86_64, jmpabs, LONGEST).control, CONTROL_INDIRECT_JUMP);
	assert_int_equal(x86_decode(ISA_X86_64, eretu, LONGEST).kind, AUXFLOW_KIND_SYSRET);
	assert_int_equal(x86_decode(ISA_X86_64, clac_with_segment, LONGEST).control, CONTROL_NEXT);
}

/* The sizes are those that LLVM 19 gives. */
static void sized_by_opcode_map(void **state)
{
	static const struct {
		const char *code;
		unsigned size;
		enum control control;
	} cases[] = {
		{ "\xc4\xe2\xed\xb4\xd9", 5, CONTROL_NEXT },                 /* vpmadd52luq */
		{ "\xc4\xe3\x69\xde\xd9\x01", 6, CONTROL_NEXT },             /* vsm3rnds2 */
		{ "\xc4\xe2\x79\xe4\x4c\x24\x08", 7, CONTROL_NEXT },         /* cmpzxadd */
		{ "\xc4\xe7\x7b\xf8\xc0\x01\x01\x01\x01", 9, CONTROL_NEXT }, /* urdmsr */
		{ "\xf2\x0f\x00\xf0", 4, CONTROL_NEXT },                     /* lkgs */
		{ "\x48\x0f\x38\xfc\x08", 5, CONTROL_NEXT },                 /* aadd */
		{ "\x62\xf4\xf4\x18\x01\xc3", 6, CONTROL_NEXT },         /* add, three operands */
		{ "\x62\xf4\x7d\x18\x81\xc3\x01\x01", 8, CONTROL_NEXT }, /* the same, imm16 */
		{ "\x62\xf4\xfc\x18\x81\xc3\x01\x01\x01\x01", 10, CONTROL_NEXT },
		{ "\xd5\x18\xb8\x01\x01\x01\x01\x01\x01\x01\x01", 11, CONTROL_NEXT }, /* movabs */
		{ "\xd5\x90\xaf\xc0", 4, CONTROL_NEXT },                              /* imul */
		{ "\xd5\x10\xff\xd0", 4, CONTROL_INDIRECT_CALL }, /* call *%r16 */
		{ "\x3e\xd5\x10\xff\xe0", 5, CONTROL_INDIRECT_JUMP },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		const uint8_t *code = (const uint8_t *)cases[i].code;
		struct instruction whole = x86_decode(ISA_X86_64, code, cases[i].size);

		assert_int_equal(whole.size, cases[i].size);
		assert_int_equal(whole.control, cases[i].control);
		assert_int_equal(x86_decode(ISA_X86_64, code, cases[i].size - 1).control,
				 CONTROL_CUT_OFF);
	}
	/* REX2 cannot stand before a direct branch. */
	assert_int_equal(x86_decode(ISA_X86_64, (const uint8_t *)"\xd5\x10\xeb\x01", 4).control,
			 CONTROL_INVALID);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(compiled_code),
					    cmocka_unit_test(random_bytes),
					    cmocka_unit_test(newer_than_zydis),
					    cmocka_unit_test(sized_by_opcode_map) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
