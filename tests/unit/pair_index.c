#include "decoder/base/pair_index.h"

#include "tests/unit/unit.h"

static void pairs_with_one_hash_stay_apart(void **state)
{
	struct pair_index index = { 0 };

	(void)state;
	for (int round = 0; round < 2; round++)
		for (uint64_t i = 0; i < 100; i++)
			assert_int_equal(pair_number(&index, i, i % 2 - hash_mix(i)), i);
	assert_int_equal(pair_find(&index, 50, -hash_mix(50)), 50);
	assert_int_equal(pair_find(&index, 100, -hash_mix(100)), NO_INDEX);
	pair_index_free(&index);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(pairs_with_one_hash_stay_apart) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
