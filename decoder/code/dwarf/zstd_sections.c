#include "decoder/code/dwarf/zstd_sections.h"

#include "decoder/code/sections.h"

#include <zstd.h>
#include <zstd_errors.h>

enum {
	COMPRESSED_WITH_ZSTD = 2,
	HIGHEST_RATIO = 1000, /* as with zlib */
	ALIGNMENT = 8,
};

typedef VEC(uint8_t) file_bytes;

/* Have libelf write @header into the table of sections in @copy. */
static void store_header(const struct image *image, file_bytes *copy, size_t index,
			 GElf_Shdr header)
{
	Elf32_Shdr narrow = { header.sh_name,
			      header.sh_type,
			      (uint32_t)header.sh_flags,
			      (uint32_t)header.sh_addr,
			      (uint32_t)header.sh_offset,
			      (uint32_t)header.sh_size,
			      header.sh_link,
			      header.sh_info,
			      (uint32_t)header.sh_addralign,
			      (uint32_t)header.sh_entsize };
	bool is_narrow = gelf_getclass(image->elf) == ELFCLASS32;
	Elf_Data data = { .d_buf = is_narrow ? (void *)&narrow : &header,
			  .d_type = ELF_T_SHDR,
			  .d_version = EV_CURRENT,
			  .d_size = is_narrow ? sizeof narrow : sizeof header };
	GElf_Ehdr file;

	if (gelf_getehdr(image->elf, &file) && file.e_shoff < image->size &&
	    (index + 1) * data.d_size <= image->size - file.e_shoff &&
	    gelf_xlatetof(image->elf, &data, &data, file.e_ident[EI_DATA]))
		memcpy(copy->items + file.e_shoff + index * data.d_size, data.d_buf, data.d_size);
}

/* Append the section's bytes to @copy, which starts as the file. */
static bool unpack(const struct image *image, struct section section, file_bytes *copy)
{
	size_t skipped = gelf_fsize(image->elf, ELF_T_CHDR, 1, EV_CURRENT);
	const Elf_Data *data = section_bytes(image, section.handle);
	GElf_Chdr packing;

	if (!data || !data->d_buf || data->d_size < skipped ||
	    !gelf_getchdr(section.handle, &packing) || packing.ch_type != COMPRESSED_WITH_ZSTD ||
	    packing.ch_size / HIGHEST_RATIO + copy->count / HIGHEST_RATIO > image->size)
		return true;

	size_t start = (MAX(copy->count, image->size) + ALIGNMENT) / ALIGNMENT * ALIGNMENT;

	if (!vec_reserve(copy, start - copy->count + packing.ch_size) || !copy->items)
		return false;
	if (!copy->count) {
		const uint8_t *file = image_bytes(image, 0, image->size);

		if (!file)
			return true;
		memcpy(copy->items, file, copy->count = image->size);
	}
	memset(copy->items + copy->count, 0, start - copy->count);

	size_t size =
		ZSTD_decompress(copy->items + start, packing.ch_size,
				(const uint8_t *)data->d_buf + skipped, data->d_size - skipped);

	if (ZSTD_isError(size))
		return ZSTD_getErrorCode(size) != ZSTD_error_memory_allocation;
	copy->count = start + size;
	section.header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
	section.header.sh_offset = start;
	section.header.sh_size = size;
	section.header.sh_addralign = 1;
	store_header(image, copy, elf_ndxscn(section.handle), section.header);
	return true;
}

bool unpack_zstd_sections(const struct image *image, struct image **unpacked)
{
	file_bytes copy = { 0 };
	bool made = true;

	for_each_section (section, image)
		if (made && section.header.sh_flags & SHF_COMPRESSED)
			made = unpack(image, section, &copy);
	if (made && copy.count)
		made = (*unpacked = image_copy(copy.items, copy.count));
	vec_free(&copy);
	return made;
}
