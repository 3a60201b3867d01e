#include "tests/unit/plain_frames.h"
#include "tests/unit/unit.h"

static void flag_holds_bit_0_or_delays_the_id(void **state)
{
	static const uint8_t frame[] = { 0x21, 'a', 'b', 'd', 0x23, 'e', 'x',  'y',
					 0x01, 0,   0,   0,   0,    0,   0x21, 0x06 };
	static struct unpacked unpacked;
	struct id_set first = { { 1 << 0x10 } }, second = { { 1 << 0x11 } };
	uint8_t out[4 * FRAME_SIZE];

	(void)state;
	frames_unpack(&unpacked, frame, sizeof frame, ID_NOT_YET_KNOWN);
	assert_int_equal(unpacked_copy(&unpacked, &first, out), 4);
	assert_memory_equal(out, "acde", 4);
	assert_int_equal(unpacked_copy(&unpacked, &second, out), 2);
	assert_memory_equal(out, "xy", 2);
	assert_int_equal(frames_last_id(frame, sizeof frame), 0x10);
}

static void random_frames(void **state)
{
	static uint8_t frames[BLOCK_SIZE];

	(void)state;
	for (unsigned round = 0; round < 200; round++) {
		size_t size = round % 8 ? next_random() % 1000 : BLOCK_SIZE;

		/* From an id in every other byte to hardly any. */
		for (size_t i = 0; i < size; i++)
			frames[i] = (uint8_t)(i % 2 ? next_random()
					      : next_random() % (1 + round % 40)
						      ? next_random() & ~1U
						      : next_random() % 6 * 0x32 | 1);
		for (size_t i = 0; round % 5 == 1 && i < FRAME_SIZE; i++)
			frames[size / 2 / FRAME_SIZE * FRAME_SIZE + i] = i % 4 == 3 ? 0x7f : 0xff;
		assert_true(
			frames_unpack_plainly(frames, size, round % 2 ? 0x19 : ID_NOT_YET_KNOWN));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(flag_holds_bit_0_or_delays_the_id),
					    cmocka_unit_test(random_frames) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
