/* A line table that is written out here, and all damage to it. */
#include "decoder/code/dwarf/line_table.h"

#include "tests/unit/unit.h"

/* clang-format off */
static const uint8_t table[] = {
	58, 0, 0, 0,  4, 0,  20, 0, 0, 0,      /* length, version, length of the header */
	4, 1, 1,  0xfb, 14, 13,                /* steps of 4; lines from -5; first special opcode */
	0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1,  0, 0,
	0, 5, 2, 0, 0, 0, 0,  1,  2, 99,  0, 1, 1, /* a sequence from 0 to 396 */
	0, 5, 2, 64, 0, 0, 0,  3, 9,  1,           /* line 10 at 64 */
	4, 2,  13 + 2 * 14 + 4,                    /* file 2, line 9 at 72 */
	2, 1,  0, 1, 1, 0                          /* which ends at 76 */
};
/* clang-format on */

static void rows_are_found_by_address(void **state)
{
	line_table rows = { 0 };

	(void)state;
	assert_true(line_table_read(&rows, table, sizeof table, false));
	assert_null(line_table_find(&rows, 63));
	assert_int_equal(line_table_find(&rows, 71)->line, 10);
	assert_int_equal(line_table_find(&rows, 71)->file, 1);
	assert_int_equal(line_table_find(&rows, 72)->line, 9);
	assert_int_equal(line_table_find(&rows, 75)->file, 2);
	assert_null(line_table_find(&rows, 76));
	vec_free(&rows);
}

static void damage_leaves_rows_in_order(void **state)
{
	(void)state;
	for (unsigned i = 0; i < 100000; i++) {
		size_t size = i % 2 ? sizeof table : 1 + next_random() % sizeof table;
		uint8_t *bytes = memcpy(malloc(size), table, size);
		line_table rows = { 0 };

		for (unsigned harmed = 0; harmed < i % 5; harmed++)
			bytes[next_random() % size] = (uint8_t)next_random();
		assert_true(line_table_read(&rows, bytes, size, i % 7 == 0));
		for (size_t row = 0; row < rows.count; row++)
			assert_true(rows.items[row].low <= rows.items[row].high &&
				    (!row || rows.items[row - 1].low <= rows.items[row].low));
		vec_free(&rows);
		free(bytes);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(rows_are_found_by_address),
					    cmocka_unit_test(damage_leaves_rows_in_order) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
