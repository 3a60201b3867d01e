/* Names for the stubs through which a file calls into others, such as "strlen@plt". */
#include "decoder/base/bytes.h"
#include "decoder/code/sections.h"
#include "decoder/code/symbols/symbols.h"

struct loader {
	const struct image *image;
	struct symbol_table *table;
	/* The names of imported functions, by the address of their GOT slot. */
	struct index_map import_index;
	VEC(const char *) imports;
};

static bool add_imports(struct loader *loader, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf *elf = loader->image->elf;
	Elf_Scn *symbol_section = elf_getscn(elf, header->sh_link);
	Elf_Data *data = section_data(loader->image, section);
	Elf_Data *symbols = section_data(loader->image, symbol_section);
	GElf_Shdr symbol_header;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!gelf_getshdr(symbol_section, &symbol_header) || symbol_header.sh_type != SHT_DYNSYM)
		return true;
	for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
		uint64_t type = GELF_R_TYPE(relocation.r_info);

		if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT &&
		     type != R_AARCH64_JUMP_SLOT) ||
		    !gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
			continue;

		const char *name =
			section_string(loader->image, symbol_header.sh_link, symbol.st_name);

		if (name &&
		    !(vec_add(&loader->imports, &loader->import_index, relocation.r_offset, name)))
			return false;
	}
	return true;
}

/* The GOT slot that a PLT stub at @code jumps through, or 0. */
static uint64_t slot_of_stub(enum architecture architecture, const uint8_t *code, size_t available,
			     uint64_t address)
{
	if (architecture == ARCHITECTURE_X86) {
		size_t jump = load32(code) == 0xfa1e0ff3 ? 4 : 0; /* ENDBR64 */

		jump += code[jump] == 0xf2; /* BND */
		if (jump + 6 > available || load16(code + jump) != 0x25ff)
			return 0;
		return address + jump + 6 + (uint64_t)sign_extend(load32(code + jump + 2), 32);
	}

	size_t first = load32(code) == 0xd503245f ? 4 : 0; /* BTI C */

	if (first + 8 > available)
		return 0;

	uint32_t adrp = load32(code + first), load = load32(code + first + 4);

	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return 0;
	return ((address + first) & ~UINT64_C(0xfff)) +
	       (uint64_t)sign_extend((adrp >> 3 & 0x1ffffc) | (adrp >> 29 & 3), 21) * 4096 +
	       (uint64_t)(load >> 10 & 0xfff) * 8;
}

static bool add_stubs(struct loader *loader, Elf_Scn *section, const GElf_Shdr *header)
{
	enum {
		STUB_ALIGNMENT = 8,
		LONGEST_STUB = 24
	};
	Elf_Data *data = section_bytes(loader->image, section);
	struct symbol_table *table = loader->table;

	for (size_t at = 0; data && data->d_buf && at + STUB_ALIGNMENT <= data->d_size;
	     at += STUB_ALIGNMENT) {
		uint64_t address = header->sh_addr + at;
		uint64_t slot =
			slot_of_stub(loader->image->architecture, (const uint8_t *)data->d_buf + at,
				     data->d_size - at, address);
		uint32_t import = index_map_get(&loader->import_index, slot);
		uint32_t size = (uint32_t)MIN(data->d_size - at, LONGEST_STUB);

		if (import >= loader->imports.count)
			continue;
		if (loader->image->architecture == ARCHITECTURE_X86)
			size = MIN(size, 16);
		if (!symbols_add_made(table, (struct symbol){ .address = address, .size = size },
				      loader->imports.items[import], "@plt"))
			return false;
	}
	return true;
}

bool add_plt_symbols(const struct image *image, struct symbol_table *table)
{
	struct loader loader = { .image = image, .table = table };
	bool added = true;

	for_each_section (section, image)
		if (added && section.header.sh_type == SHT_RELA)
			added = add_imports(&loader, section.handle, &section.header);
	for_each_section (section, image)
		if (added && !strncmp(section_name(image, &section), ".plt", 4))
			added = add_stubs(&loader, section.handle, &section.header);
	index_map_free(&loader.import_index);
	vec_free(&loader.imports);
	return added;
}
