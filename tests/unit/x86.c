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

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(compiled_code),
					    cmocka_unit_test(random_bytes),
					    cmocka_unit_test(newer_than_zydis) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
