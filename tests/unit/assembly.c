/* Instructions that capstone does not know. */
#include "decoder/code/isa/disassembly.h"
#include "tests/unit/unit.h"

static void unknown_ones_are_shown_as_objdump_does(void **state)
{
	const uint8_t bytes[] = { 0xfe, 0xff, 0xf0, 0xff };
	struct auxflow_code *store = store_create();
	char text[LONGEST_ASSEMBLY + 1];

	(void)state;
	*put_assembly(text, store, ISA_T32, bytes, sizeof bytes, 0, 0) = '\0';
	assert_string_equal(text, ".inst 0xfffefff0");
	*put_assembly(text, store, ISA_A64, bytes, sizeof bytes, 0, 0) = '\0';
	assert_string_equal(text, ".inst 0xfff0fffe");
	store_release(store);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(
		unknown_ones_are_shown_as_objdump_does) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
