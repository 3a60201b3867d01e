/* Instruction lengths against objdump, over all of an x86-64 glibc. */
#include "decoder/code/isa/instruction.h"
#include "tests/unit/unit.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LISTING                                                    \
	"x86_64-linux-gnu-objdump -d --insn-width=16 2>/dev/null " \
	"\"$(x86_64-linux-gnu-gcc -print-file-name=libc.so.6 2>/dev/null)\""

enum {
	LONGEST = 16,
	FWAIT = 0x9b
};

static void glibc(void **state)
{
	FILE *listing = popen(LISTING, "r"); /* NOLINT(cert-env33-c) */
	unsigned checked = 0;

	(void)state;
	assert_non_null(listing);
	for (char line[1024]; fgets(line, sizeof line, listing);) {
		uint8_t code[2 * LONGEST] = { 0 };
		char *at = strstr(line, ":\t");
		unsigned size = 0;

		if (!at || strstr(line, "(bad)"))
			continue;
		for (at += 2; size < LONGEST && isxdigit((unsigned char)*at); at++)
			code[size++] = (uint8_t)strtoul(at, &at, 16);

		/* objdump shows FWAIT and the x87 instruction after it as one. */
		unsigned skipped = size > 1 && code[0] == FWAIT;

		if (x86_decode(ISA_X86_64, code + skipped, LONGEST).size + skipped != size)
			fail_msg("the length differs: %s", line);
		checked++;
	}
	if (pclose(listing) != 0 && !checked) {
		print_message("objdump or gcc for x86-64 is not installed\n");
		skip();
	}
	print_message("%u instructions\n", checked);
	assert_true(checked > 200000);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(glibc) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
