/* Stripping leaves Go's own table of functions, which its runtime needs. Go 1.16 and later. */
#include "decoder/base/bytes.h"
#include "decoder/code/sections.h"
#include "decoder/code/symbols/sources.h"

#define MAGIC_1_16 0xfffffffaU
#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U

enum {
	HEADER_START = 8,
	HEADER_WORDS = 8
};

struct go_table {
	const uint8_t *bytes;
	uint64_t size;
};

/* 0 outside the table. */
static uint64_t number_at(struct go_table go, uint64_t offset, unsigned size)
{
	if (offset > go.size - size)
		return 0;
	return size == 8 ? load64(go.bytes + offset) : load32(go.bytes + offset);
}

/* A position-independent program can leave the word at @address to a relocation. */
static uint64_t start_of_text(const struct image *image, uint64_t address)
{
	GElf_Rela relocation;

	for_each_section (section, image) {
		Elf_Data *data = section.header.sh_type == SHT_RELA
					 ? section_data(image, section.handle)
					 : NULL;

		for (int i = 0; data && gelf_getrela(data, i, &relocation); i++)
			if (relocation.r_offset == address)
				return (uint64_t)relocation.r_addend;
	}
	return find_section(image, ".text").header.sh_addr;
}

bool add_go_symbols(const struct image *image, struct symbol_table *table)
{
	struct section section = find_section(image, ".gopclntab");

	if (!section.handle)
		section = find_section(image, ".data.rel.ro.gopclntab");

	const Elf_Data *data = section_bytes(image, section.handle);

	if (!data || !data->d_buf || data->d_size < HEADER_START + HEADER_WORDS * 8)
		return true;

	struct go_table go = { data->d_buf, data->d_size };
	uint32_t magic = load32(go.bytes);
	uint64_t word = go.bytes[7], header[HEADER_WORDS];
	bool has_offsets = magic == MAGIC_1_18 || magic == MAGIC_1_20;

	if ((!has_offsets && magic != MAGIC_1_16) || (word != 4 && word != 8))
		return true;
	for (unsigned i = 0; i < HEADER_WORDS; i++)
		header[i] = number_at(go, HEADER_START + i * word, (unsigned)word);

	/* The list has the start of each function and the offset of its record, and then an end. */
	uint64_t names = header[2 + has_offsets], list = header[6 + has_offsets], text = 0;
	unsigned field = has_offsets ? 4 : (unsigned)word;
	const uint8_t *last_zero = memrchr(go.bytes, 0, go.size);

	if (has_offsets)
		text = header[2]
			       ?: start_of_text(image,
						section.header.sh_addr + HEADER_START + 2 * word);
	for (uint64_t i = 0; last_zero && i < MIN(header[0], go.size / 8); i++) {
		uint64_t entry = list + 2 * i * field, start = number_at(go, entry, field);
		uint64_t end = number_at(go, entry + 2 * (uint64_t)field, field);
		uint64_t record = list + number_at(go, entry + field, field);
		uint64_t name = names + number_at(go, record + field, 4);

		if (start < end && end - start <= UINT32_MAX &&
		    name < (uint64_t)(last_zero - go.bytes) && go.bytes[name] &&
		    !vec_push(&table->symbols,
			      (struct symbol){ .address = text + start,
					       .name = (const char *)go.bytes + name,
					       .size = (uint32_t)(end - start) }))
			return false;
	}
	return true;
}
