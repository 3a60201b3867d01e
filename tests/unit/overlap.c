#include "decoder/backends/pt/overlap.h"
#include "decoder/backends/pt/packet.h"
#include "decoder/base/file.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	SIZE = 4 * BLOCK_SIZE
};

/* Trace of SIZE bytes with one PSB. The packet before that ends as a PSB begins. */
static int trace_with_psb(size_t at, bool has_tsc)
{
	static uint8_t bytes[SIZE];
	int fd = memfd_create("trace", 0);

	for (size_t i = 0; i < SIZE; i++)
		bytes[i] = (uint8_t)(4 + i % 61 * 4); /* TNT */
	for (size_t i = at - 2; i < at + PSB_SIZE; i += 2)
		memcpy(bytes + i, (uint8_t[]){ 0x02, 0x82 }, 2);
	if (has_tsc)
		bytes[at + PSB_SIZE] = 0x19;
	assert_true(write_all(fd, bytes, SIZE));
	return fd;
}

static void a_psb_is_found_wherever_the_reads_end(void **state)
{
	(void)state;
	for (size_t at = BLOCK_SIZE - 100; at < BLOCK_SIZE + 100; at++) {
		int fd = trace_with_psb(at, at % 3);
		struct extent older = { .fd = fd, .size = SIZE - 500 };
		struct extent newer = { .fd = fd, .file_offset = 10, .size = SIZE - 10 };
		uint64_t overlap = 0;

		assert_true(pt_snapshot_overlap(&older, &newer, &overlap));
		assert_int_equal(overlap, SIZE - 510);
		/* Without a time, all the bytes must agree. */
		newer.fd = trace_with_psb(at, at % 3);
		assert_int_equal(pwrite(newer.fd, "", 1, SIZE - 600), 1);
		assert_true(pt_snapshot_overlap(&older, &newer, &overlap));
		assert_int_equal(overlap, at % 3 ? SIZE - 510 : 0);
		close(newer.fd);
		close(fd);
	}
}

static void a_file_that_was_cut_is_an_error(void **state)
{
	struct extent whole = { .fd = trace_with_psb(SIZE / 2, true), .size = SIZE };
	uint64_t overlap;

	(void)state;
	assert_int_equal(ftruncate(whole.fd, 100), 0);
	assert_false(pt_snapshot_overlap(&whole, &whole, &overlap));
	assert_int_equal(errno, ENODATA);
	close(whole.fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_psb_is_found_wherever_the_reads_end),
		cmocka_unit_test(a_file_that_was_cut_is_an_error),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
