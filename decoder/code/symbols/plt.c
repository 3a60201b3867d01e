/* Names for the stubs through which a file calls into others, such as "strlen@plt". */
#include "decoder/code/sections.h"
#include "decoder/code/symbols/sources.h"

#include <inttypes.h>

enum {
	LONGEST_STUB = 32
};

struct loader {
	const struct image *image;
	struct symbol_table *table;
	bool is_32_bit;
	uint64_t got;
	struct index_map resolvers; /* the table's, by address */
	/* The names of imported functions, by the address of their GOT slot. */
	struct index_map import_index;
	VEC(const char *) imports;
	size_t first_lazy; /* among them: lazy stubs count from there */
};

static bool list_resolvers(struct loader *loader)
{
	const symbol_list *symbols = &loader->table->symbols;

	vec_foreach (symbol, symbols) {
		if (symbol->kind != SYMBOL_RESOLVER)
			continue;

		const struct symbol *known = vec_find(symbols, &loader->resolvers, symbol->address);

		if ((!known || symbol_is_better(symbol, known)) &&
		    !index_map_put(&loader->resolvers, symbol->address,
				   (uint32_t)(symbol - symbols->items)))
			return false;
	}
	return true;
}

/* A relocation without a symbol is that of an ifunc, and gives the address of its resolver. */
static const char *name_of_ifunc(struct loader *loader, uint64_t address)
{
	const struct symbol *resolver =
		vec_find(&loader->table->symbols, &loader->resolvers, address);
	char name[32];

	snprintf(name, sizeof name, "ifunc+0x%" PRIx64, address);
	return resolver ? resolver->name : symbols_make_name(loader->table, name, "");
}

/* Without an addend of its own, a relocation has it in its slot. */
static bool read_relocation(const struct image *image, Elf_Data *data, int index, GElf_Rela *out)
{
	GElf_Rel plain;

	if (data->d_type != ELF_T_REL)
		return gelf_getrela(data, index, out);
	if (!gelf_getrel(data, index, &plain))
		return false;

	const uint8_t *slot = image_bytes_at(image, plain.r_offset, 4);

	*out = (GElf_Rela){ plain.r_offset, plain.r_info, slot ? load32(slot) & ~1U : 0 };
	return true;
}

static bool add_imports(struct loader *loader, const struct section *section)
{
	const struct image *image = loader->image;
	const char *own_name = section_name(image, section);
	Elf_Scn *symbol_section = elf_getscn(image->elf, section->header.sh_link);
	Elf_Data *data = section_data(image, section->handle), *symbols = NULL;
	bool is_lazy = strstr(own_name, ".plt"), is_x86 = image->architecture == ARCHITECTURE_X86;
	unsigned ifunc = is_x86 ? loader->is_32_bit ? R_386_IRELATIVE : R_X86_64_IRELATIVE
			 : loader->is_32_bit ? R_ARM_IRELATIVE
					     : R_AARCH64_IRELATIVE;
	GElf_Shdr symbol_header;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (gelf_getshdr(symbol_section, &symbol_header) && symbol_header.sh_type == SHT_DYNSYM)
		symbols = section_data(image, symbol_section);
	if (is_lazy)
		loader->first_lazy = loader->imports.count;
	for (int i = 0; data && read_relocation(image, data, i, &relocation); i++) {
		uint64_t type = GELF_R_TYPE(relocation.r_info);
		const char *name = "";

		if (type == ifunc)
			name = name_of_ifunc(loader, (uint64_t)relocation.r_addend);
		else if (!is_lazy && !(is_x86 && type == R_X86_64_GLOB_DAT) &&
			 type != R_AARCH64_GLOB_DAT)
			continue;
		else if (gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol))
			name = section_string(image, symbol_header.sh_link, symbol.st_name) ?: "";
		if (!name ||
		    !vec_add(&loader->imports, &loader->import_index, relocation.r_offset, name))
			return false;
	}
	return true;
}

/* The functions below give the import of the stub at @code, or NO_INDEX. */
static uint32_t import_of_x86(const struct loader *loader, const uint8_t *code, uint64_t address)
{
	size_t at = (load32(code) | 0x1000000) == 0xfb1e0ff3 ? 4 : 0; /* ENDBR */

	/* With IBT, what binds a stub lazily lies apart from it, and pushes its number. */
	if (at && code[at] == 0x68)
		return (uint32_t)loader->first_lazy +
		       load32(code + at + 1) / (loader->is_32_bit ? 8 : 1);
	if (load16(code + at) == 0xbb41) /* mold puts that number in r11d */
		at += 6;
	at += code[at] == 0xf2; /* BND */

	bool loads_r11 = (load32(code + at) & 0xffffff) == 0x1d8b4c; /* for lld's retpoline */
	uint16_t jump = loads_r11 ? 0x25ff : load16(code + at);
	uint64_t slot = (uint64_t)sign_extend(load32(code + (at += 2U + loads_r11)), 32);

	if (jump == 0x25ff)
		slot = loader->is_32_bit ? (uint32_t)slot : slot + address + at + 4;
	else if (jump == 0xa3ff)
		slot += loader->got;
	else
		return NO_INDEX;
	return index_map_get(&loader->import_index, slot);
}

static uint32_t import_of_a64(const struct loader *loader, const uint8_t *code, uint64_t address)
{
	size_t first = load32(code) == 0xd503245f ? 4 : 0; /* BTI C */
	uint32_t adrp = load32(code + first), load = load32(code + first + 4);

	if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
		return NO_INDEX;
	return index_map_get(&loader->import_index,
			     adrp_page(adrp, address + first) + (uint64_t)(load >> 10 & 0xfff) * 8);
}

/* The number that an A32 ADD has: a byte, rotated. */
static uint32_t a32_immediate(uint32_t word)
{
	unsigned rotation = word >> 7 & 30;

	return (word & 0xff) >> rotation | (word & 0xff) << (-rotation & 31);
}

/* add ip, pc, #N; one or two of add ip, ip, #N; ldr pc, [ip, #N]! */
static uint32_t import_of_a32(const struct loader *loader, const uint8_t *code, uint64_t address)
{
	size_t at = load16(code) == 0x4778 ? 4 : 0; /* BX PC, where T32 jumps to the stub */
	uint32_t slot = (uint32_t)(address + at + 8), add = 0xe28fc;

	/* If the slot is far, lld has ldr ip, [pc, #4]; add ip, ip, pc; ldr pc, [ip]; .word N */
	if (load64(code) == 0xe08cc00fe59fc004 && load32(code + 8) == 0xe59cf000)
		return index_map_get(&loader->import_index, slot + 4 + load32(code + 12));
	for (; at < LONGEST_STUB - 4 && load32(code + at) >> 12 == add; at += 4, add = 0xe28cc)
		slot += a32_immediate(load32(code + at));
	if (add != 0xe28cc || load32(code + at) >> 12 != 0xe5bcf)
		return NO_INDEX;
	return index_map_get(&loader->import_index, slot + (load32(code + at) & 0xfff));
}

/* A stub reaches to the next. What comes before the first leads to the dynamic linker. */
static bool add_stubs(struct loader *loader, const struct section *section)
{
	Elf_Data *data = section_bytes(loader->image, section->handle);
	bool is_x86 = loader->image->architecture == ARCHITECTURE_X86;
	size_t alignment = is_x86 ? 8 : 4, size = data && data->d_buf ? data->d_size : 0;
	uint32_t last = NO_INDEX;

	for (size_t at = 0; at < size; at += alignment) {
		uint8_t code[LONGEST_STUB] = { 0 };
		struct symbol stub = { .address = section->header.sh_addr + at,
				       .size = (uint32_t)MIN(size - at,
							     at ? LONGEST_STUB : 2 * LONGEST_STUB),
				       .kind = SYMBOL_STUB };

		memcpy(code, (const uint8_t *)data->d_buf + at, MIN(size - at, sizeof code));

		uint32_t import = (is_x86              ? import_of_x86
				   : loader->is_32_bit ? import_of_a32
						       : import_of_a64)(loader, code, stub.address);
		bool is_known = import < loader->imports.count && *loader->imports.items[import];

		if (((is_known && import != last) || !at) &&
		    !symbols_add_made(loader->table, stub,
				      is_known ? loader->imports.items[import] : ".plt",
				      is_known ? "@plt" : ""))
			return false;
		last = import;
	}
	return true;
}

bool add_plt_symbols(const struct image *image, struct symbol_table *table)
{
	struct loader loader = { .image = image,
				 .table = table,
				 .is_32_bit = gelf_getclass(image->elf) == ELFCLASS32,
				 .got = find_section(image, ".got.plt").header.sh_addr
						?: find_section(image, ".got").header.sh_addr };
	bool added = list_resolvers(&loader);

	for_each_section (section, image)
		if (added && section.header.sh_flags & SHF_ALLOC &&
		    (section.header.sh_type == SHT_RELA || section.header.sh_type == SHT_REL))
			added = add_imports(&loader, &section);
	for_each_section (section, image) {
		const char *name = section_name(image, &section);

		if (added && section.header.sh_flags & SHF_EXECINSTR &&
		    (!strncmp(name, ".plt", 4) || !strcmp(name, ".iplt")))
			added = add_stubs(&loader, &section);
	}
	index_map_free(&loader.resolvers);
	index_map_free(&loader.import_index);
	vec_free(&loader.imports);
	return added;
}
