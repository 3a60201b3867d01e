#include "decoder/code/symbols.h"

#include "decoder/base/bytes.h"

#include <gelf.h>

#define RANK_UNSIZED 8U

struct loader {
	const struct image *image;
	struct symbol_table *table;
	/* The names of imported functions, by the address of their GOT slot. */
	struct index_map import_index;
	VEC(const char *) imports;
};

/* Sized, global and public names read best: "malloc", not "__libc_malloc". */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	uint32_t underscores = name[0] == '_' ? 1U + (name[1] == '_') : 0;

	return (symbol->st_size ? 0 : RANK_UNSIZED) | underscores << 1 |
	       (GELF_ST_BIND(symbol->st_info) == STB_LOCAL);
}

static bool add_symbol(struct loader *loader, const GElf_Sym *symbol, const char *name)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	/* Assembly has untyped labels. Those with a $ only mark Arm code and data. */
	bool is_label = type == STT_NOTYPE && name[0] != '$' && name[0] != '.';
	uint64_t address = symbol->st_value, size = symbol->st_size;
	GElf_Shdr section;

	if (!name[0] || !symbol->st_shndx ||
	    (type != STT_FUNC && type != STT_GNU_IFUNC && !is_label))
		return true;
	if (loader->image->architecture == ARCHITECTURE_ARM)
		address &= ~UINT64_C(1); /* the Thumb bit */
	if (!size) {
		if (!gelf_getshdr(elf_getscn(loader->image->elf, symbol->st_shndx), &section) ||
		    !(section.sh_flags & SHF_EXECINSTR) ||
		    address - section.sh_addr >= section.sh_size)
			return true;
		size = section.sh_addr + section.sh_size - address;
	}
	return vec_push(&loader->table->symbols,
			(struct symbol){ address, name, (uint32_t)MIN(size, UINT32_MAX),
					 rank_of(symbol, name) });
}

static bool add_symbols(struct loader *loader, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(loader->image->elf, header->sh_link, symbol.st_name);

		if (name && !add_symbol(loader, &symbol, name))
			return false;
	}
	return true;
}

static bool add_imports(struct loader *loader, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf *elf = loader->image->elf;
	Elf_Scn *symbol_section = elf_getscn(elf, header->sh_link);
	Elf_Data *data = elf_getdata(section, NULL), *symbols = elf_getdata(symbol_section, NULL);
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

		const char *name = elf_strptr(elf, symbol_header.sh_link, symbol.st_name);

		if (name && !(index_map_put(&loader->import_index, relocation.r_offset,
					    (uint32_t)loader->imports.count) &&
			      vec_push(&loader->imports, name)))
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
	Elf_Data *data = elf_getdata(section, NULL);
	struct symbol_table *table = loader->table;

	for (size_t at = 0; data && data->d_buf && at + STUB_ALIGNMENT <= data->d_size;
	     at += STUB_ALIGNMENT) {
		uint64_t address = header->sh_addr + at;
		uint64_t slot =
			slot_of_stub(loader->image->architecture, (const uint8_t *)data->d_buf + at,
				     data->d_size - at, address);
		uint32_t import = index_map_get(&loader->import_index, slot);
		uint32_t size = (uint32_t)MIN(data->d_size - at, LONGEST_STUB);
		char *name;

		if (import >= loader->imports.count)
			continue;
		if (!vec_reserve(&table->made_names, 1) ||
		    asprintf(&name, "%s@plt", loader->imports.items[import]) < 0)
			return false;
		table->made_names.items[table->made_names.count++] = name;
		if (loader->image->architecture == ARCHITECTURE_X86)
			size = MIN(size, 16);
		if (!vec_push(&table->symbols, (struct symbol){ address, name, size, 0 }))
			return false;
	}
	return true;
}

static bool load(struct loader *loader)
{
	Elf *elf = loader->image->elf;
	GElf_Shdr header;
	size_t names = 0;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header))
			continue;
		if ((header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
		    !add_symbols(loader, section, &header))
			return false;
		if (header.sh_type == SHT_RELA && !add_imports(loader, section, &header))
			return false;
	}
	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(elf, names, header.sh_name)
					   : "";

		if (name && !strncmp(name, ".plt", 4) && !add_stubs(loader, section, &header))
			return false;
	}
	return true;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->address != b->address)
		return COMPARE(a->address, b->address);
	return a->rank != b->rank ? COMPARE(a->rank, b->rank) : strcmp(a->name, b->name);
}

/* Keep one name for each address, and no label that lies inside a function. */
static void drop_aliases(struct symbol_table *table)
{
	size_t kept = 0;

	vec_foreach (symbol, &table->symbols) {
		const struct symbol *last = kept ? &table->symbols.items[kept - 1] : NULL;

		if (last && (symbol->address == last->address ||
			     (symbol->rank >= RANK_UNSIZED && last->rank < RANK_UNSIZED &&
			      symbol->address - last->address < last->size)))
			continue;
		table->symbols.items[kept++] = *symbol;
	}
	table->symbols.count = kept;
}

struct symbol_table *symbol_table_create(const struct image *image)
{
	struct loader loader = { .image = image, .table = calloc(1, sizeof *loader.table) };
	bool loaded = loader.table && (!image->is_elf || load(&loader));

	index_map_free(&loader.import_index);
	vec_free(&loader.imports);
	if (!loaded) {
		symbol_table_destroy(loader.table);
		return NULL;
	}
	vec_sort(&loader.table->symbols, compare_symbols);
	drop_aliases(loader.table);
	return loader.table;
}

void symbol_table_destroy(struct symbol_table *table)
{
	if (!table)
		return;
	vec_foreach (name, &table->made_names)
		free(*name);
	vec_free(&table->made_names);
	vec_free(&table->symbols);
	free(table);
}

const struct symbol *symbol_at(const struct symbol_table *table, uint64_t address,
			       uint64_t *same_until)
{
	size_t count = vec_count_at_most(&table->symbols, address, address);
	const struct symbol *symbol = count ? &table->symbols.items[count - 1] : NULL;

	*same_until =
		count < table->symbols.count ? table->symbols.items[count].address : UINT64_MAX;
	if (!symbol || address - symbol->address >= symbol->size)
		return NULL;
	*same_until = MIN(*same_until, symbol->address + symbol->size);
	return symbol;
}
