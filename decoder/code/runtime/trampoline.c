#include "decoder/code/runtime/trampoline.h"

#include "decoder/base/bytes.h"
#include "decoder/code/isa/instruction.h"

enum {
	PAGE = 4096,
	TABLE_SIZE = 0x800, /* of exception vectors */
	FIRST_USER_VECTOR = 0x400,
	MOST_TABLES = 4, /* one for each way to clear the branch history */
	LONGEST_EXIT_PATH = 1024,
};

#define SAVE_X30 0xd51bd07eU /* msr tpidrro_el0, x30 */

/* Follows only the instructions that build an address. */
static void compute(uint64_t x[32], uint32_t word, uint64_t pc)
{
	uint64_t *result = &x[word & 31], first = x[word >> 5 & 31], second = x[word >> 16 & 31];
	unsigned shift = (word >> 21 & 3) * 16;
	uint64_t wide = (uint64_t)(word >> 5 & 0xffff) << shift;

	if ((word & 0xff800000) == 0x92800000) /* movn */
		*result = ~wide;
	else if ((word & 0xff800000) == 0xd2800000) /* movz */
		*result = wide;
	else if ((word & 0xff800000) == 0xf2800000) /* movk */
		*result = (*result & ~(UINT64_C(0xffff) << shift)) | wide;
	else if ((word & 0x9f000000) == 0x90000000) /* adrp */
		*result = adrp_page(word, pc);
	else if ((word & 0xff800000) == 0x91000000) /* add, immediate */
		*result = first + ((word >> 10 & 0xfff) << (word >> 22 & 1) * 12);
	else if ((word & 0xffe0fc00) == 0x8b000000) /* add */
		*result = first + second;
	else if ((word & 0xffe0fc00) == 0xcb000000) /* sub */
		*result = first - second;
}

/* The exit path's first indirect jump goes to just after the trampoline's vectors. */
static uint64_t first_jump_target(const uint8_t code[LONGEST_EXIT_PATH], uint64_t address)
{
	uint64_t x[32] = { 0 };

	for (uint64_t at = 0; at < LONGEST_EXIT_PATH; at += 4) {
		uint32_t word = load32(code + at);

		if ((word & 0xfffffc1f) == 0xd61f0000) /* br */
			return x[word >> 5 & 31];
		compute(x, word, address + at);
	}
	return 0;
}

/* No other table leaves the vectors for exceptions in the kernel empty. */
static bool is_table(const struct image *kernel, uint64_t offset)
{
	static const uint8_t empty[FIRST_USER_VECTOR];
	uint8_t first[4];
	const uint8_t *code;

	/* Most of the file is never needed, so it is only peeked at. */
	return file_copy_read(kernel->file, first, offset + FIRST_USER_VECTOR, sizeof first) &&
	       load32(first) == SAVE_X30 && (code = image_bytes(kernel, offset, sizeof empty)) &&
	       !memcmp(code, empty, sizeof empty);
}

struct trampoline find_trampoline(const struct image *kernel, uint64_t slide, uint64_t exit_path,
				  const struct boot_patches *patches)
{
	const struct load_segment *segment = image_segment_at_address(kernel, exit_path - slide);

	if (!segment || segment->file_offset > kernel->size)
		return (struct trampoline){ 0 };

	uint64_t size = MIN(segment->size, kernel->size - segment->file_offset);
	uint64_t from = MIN(exit_path - slide - segment->address, size);
	const uint8_t *code = image_bytes(kernel, segment->file_offset + from, LONGEST_EXIT_PATH);
	uint8_t path[LONGEST_EXIT_PATH] = { 0 };

	if (code)
		memcpy(path, code, MIN(size - from, sizeof path));
	/* From Linux 6.4, the jump is itself an alternative. */
	boot_patches_apply(patches, true, exit_path, path, sizeof path);

	uint64_t target = first_jump_target(path, exit_path);

	if (!(target >> 63) || target % TABLE_SIZE)
		return (struct trampoline){ 0 };
	for (uint64_t at = -segment->address % PAGE; at < size; at += PAGE) {
		uint64_t vectors = 0;

		while (vectors < (uint64_t)MOST_TABLES * TABLE_SIZE &&
		       size - at - vectors >= (uint64_t)2 * TABLE_SIZE &&
		       is_table(kernel, segment->file_offset + at + vectors))
			vectors += TABLE_SIZE;
		if (vectors && (target - vectors) % PAGE == 0)
			return (struct trampoline){ { segment->file_offset + at,
						      vectors + TABLE_SIZE, target - vectors,
						      true },
						    vectors };
	}
	return (struct trampoline){ 0 };
}
