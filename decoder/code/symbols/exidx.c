/* 32-bit Arm has .ARM.exidx in place of .eh_frame: a sorted index of unwind data. */
#include "decoder/code/sections.h"
#include "decoder/code/symbols/sources.h"

enum {
	ENTRY_SIZE = 8,
	CANNOT_UNWIND = 1
};

static uint64_t relative_address(uint64_t address, uint32_t word)
{
	return (address + (uint64_t)sign_extend(word, 31)) & ~UINT64_C(1);
}

/* Linkers join the entries of like functions, but never those that have a table of handlers. */
bool add_exidx_symbols(const struct image *image, struct symbol_table *table)
{
	struct section section = find_section(image, ".ARM.exidx");
	const Elf_Data *data = section_bytes(image, section.handle);

	for (size_t at = 0; data && data->d_buf && data->d_size - at >= (size_t)2 * ENTRY_SIZE;
	     at += ENTRY_SIZE) {
		const uint8_t *entry = (const uint8_t *)data->d_buf + at;
		uint64_t place = section.header.sh_addr + at;
		uint64_t start = relative_address(place, load32(entry));
		uint64_t end = relative_address(place + ENTRY_SIZE, load32(entry + ENTRY_SIZE));
		uint32_t link = load32(entry + 4);

		if (link == CANNOT_UNWIND || link >> 31 || end <= start)
			continue;

		/* A personality routine, words of unwind codes that begin with their count, the
		 * LSDA. */
		uint64_t address = relative_address(place + 4, link);
		const uint8_t *codes = image_bytes_at(image, address, 8);
		struct symbol symbol = { .address = start,
					 .size = (uint32_t)(end - start),
					 .rank = RANK_NAMELESS };

		if (codes && !(load32(codes) >> 31) &&
		    !(vec_push(&table->symbols, symbol) &&
		      vec_push(&table->handlers,
			       (struct exception_table){ start, symbol.size,
							 address + 8 + 4 * (uint64_t)codes[7] })))
			return false;
	}
	return true;
}
