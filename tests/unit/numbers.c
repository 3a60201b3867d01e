/* The number writers against printf. */
#include "formats/base/numbers.h"

#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

static void check(uint64_t value)
{
	char ours[LONGEST_NUMBER + 8], theirs[LONGEST_NUMBER + 8];

	*put_hex(ours, value) = '\0';
	snprintf(theirs, sizeof theirs, "%" PRIx64, value);
	assert_string_equal(ours, theirs);
	*put_decimal(ours, (int64_t)value) = '\0';
	snprintf(theirs, sizeof theirs, "%" PRId64, (int64_t)value);
	assert_string_equal(ours, theirs);
	*put_seconds(ours, value) = '\0';
	snprintf(theirs, sizeof theirs, "%" PRIu64 ".%09" PRIu64, value / NANOSECONDS,
		 value % NANOSECONDS);
	assert_string_equal(ours, theirs);
}

static void around_powers_of_two_and_ten(void **state)
{
	(void)state;
	for (uint64_t i = 0, ten = 1; i < 64; i++, ten *= 10) {
		for (uint64_t near = 0; near < 3; near++) {
			check((UINT64_C(1) << i) + near - 1);
			check(ten + near - 1);
			check(1 - ten - near);
		}
	}
}

/* The fraction is split into groups of four digits by multiplication. */
static void every_group_of_digits(void **state)
{
	(void)state;
	for (uint64_t group = 0; group < 10000; group++) {
		check(group * 10001);
		check(next_random() >> group % 64);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(around_powers_of_two_and_ten),
					    cmocka_unit_test(every_group_of_digits) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
