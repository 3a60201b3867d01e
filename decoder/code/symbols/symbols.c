#include "decoder/code/symbols/symbols.h"

#include "decoder/base/radix_sort.h"
#include "decoder/code/sections.h"
#include "decoder/code/store.h"
#include "decoder/code/symbols/names.h"
#include "decoder/code/symbols/sources.h"

#include <inttypes.h>

/* ---- Reading ---- */

/* Sized, current, public and global names read best: "free", not "cfree" or "__libc_free". */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name, bool is_outdated)
{
	uint32_t underscores = name[0] == '_' ? 1U + (name[1] == '_') : 0;
	unsigned binding = GELF_ST_BIND(symbol->st_info);

	return (symbol->st_size ? 0 : RANK_UNSIZED) | (uint32_t)is_outdated << 4 |
	       underscores << 2 |
	       (binding == STB_GLOBAL ? 0
		: binding == STB_WEAK ? 2
		: strpbrk(name, ".$") ? 3
				      : 1);
}

/* The mapping symbols $a, $t and $d tell, and without them a function's bit 0. */
static bool add_arm_content(struct symbol_table *table, const GElf_Sym *symbol, const char *name)
{
	bool is_mapping =
		name[0] == '$' && name[1] && strchr("atd", name[1]) && (!name[2] || name[2] == '.');

	return (!is_mapping && GELF_ST_TYPE(symbol->st_info) != STT_FUNC) ||
	       vec_push(&table->contents,
			(struct arm_content){ symbol->st_value & ~UINT64_C(1),
					      is_mapping && name[1] == 'd',
					      is_mapping ? name[1] == 't' : symbol->st_value & 1 });
}

static bool add_symbol(const struct image *image, struct symbol_table *table,
		       const GElf_Sym *symbol, const char *name, bool is_outdated)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	/* Assembly has untyped labels. Those with a $ only mark Arm code and data. */
	bool is_label = type == STT_NOTYPE && name[0] != '$' && name[0] != '.';
	uint64_t address = symbol->st_value, size = symbol->st_size;
	GElf_Shdr section;

	if (!name[0] || (type != STT_FUNC && type != STT_GNU_IFUNC && !is_label))
		return true;
	if (image->architecture == ARCHITECTURE_ARM)
		address &= ~UINT64_C(1); /* the Thumb bit */
	if (!size) {
		if (!gelf_getshdr(elf_getscn(image->elf, symbol->st_shndx), &section) ||
		    !(section.sh_flags & SHF_EXECINSTR) ||
		    address - section.sh_addr >= section.sh_size)
			return true;
		size = section.sh_addr + section.sh_size - address;
	}
	return vec_push(&table->symbols,
			(struct symbol){ .address = address,
					 .name = name,
					 .size = (uint32_t)MIN(size, UINT32_MAX),
					 .rank = rank_of(symbol, name, is_outdated) & RANK_WORST,
					 .kind = type == STT_GNU_IFUNC ? SYMBOL_RESOLVER
								       : SYMBOL_FUNCTION });
}

/* Whether only programs that were linked long ago use the symbol. */
static bool is_outdated(const struct elf_symbol *symbol, const Elf_Data *versions)
{
	size_t index = (size_t)symbol->next - 1;

	if (!versions || !versions->d_buf)
		return false;
	if (symbol->table.header.sh_type == SHT_SYMTAB)
		return strchr(symbol->name, '@') && !strstr(symbol->name, "@@");
	return index < versions->d_size / 2 &&
	       load16((const uint8_t *)versions->d_buf + 2 * index) >> 15;
}

static bool add_symbols(const struct image *image, struct symbol_table *table,
			const Elf_Data *versions)
{
	bool is_aarch32 =
		image->architecture == ARCHITECTURE_ARM && gelf_getclass(image->elf) == ELFCLASS32;

	for_each_section (section, image)
		if (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM)
			for_each_symbol (symbol, image, section)
				if (symbol.entry.st_shndx &&
				    (!add_symbol(image, table, &symbol.entry, symbol.name,
						 is_outdated(&symbol, versions)) ||
				     (is_aarch32 &&
				      !add_arm_content(table, &symbol.entry, symbol.name))))
					return false;
	return true;
}

static bool add_named_symbols(struct auxflow_code *store, const struct image *image,
			      const struct image *debug, struct symbol_table *table)
{
	const Elf_Data *versions = section_bytes(image, find_section(image, ".gnu.version").handle);

	if (!debug && image_is_stripped(image)) {
		if (!add_go_symbols(image, table) ||
		    !unpack_mini_debug_info(store, image, &table->unpacked))
			return false;
		debug = table->unpacked && table->unpacked->is_elf ? table->unpacked : NULL;
	}
	return add_symbols(image, table, versions) &&
	       (!debug || add_symbols(debug, table, versions));
}

const uint8_t *image_bytes_at(const struct image *image, uint64_t address, uint64_t size)
{
	const struct load_segment *segment = image_segment_at_address(image, address);
	uint64_t offset =
		segment ? segment->file_offset + (address - segment->address) : UINT64_MAX;

	return offset < image->size && size <= image->size - offset
		       ? image_bytes(image, offset, size)
		       : NULL;
}

bool image_is_stripped(const struct image *image)
{
	for_each_section (section, image)
		if (section.header.sh_type == SHT_SYMTAB)
			return false;
	return image->is_elf;
}

/* ---- Sorting ---- */

bool symbol_is_better(const struct symbol *a, const struct symbol *b)
{
	if (a->rank != b->rank || !a->name || !b->name)
		return a->rank < b->rank;
	return (COMPARE(strlen(a->name), strlen(b->name)) ?: strcmp(a->name, b->name)) < 0;
}

/* Keep the better of two symbols at one address in @kept. */
static bool merge_alias(struct symbol_table *table, struct symbol *kept, const struct symbol *other)
{
	/* Unwind data knows the size that a label lacks. */
	uint32_t size = kept->rank >= RANK_UNSIZED && other->rank >= RANK_UNSIZED
				? MIN(kept->size, other->size)
				: 0;
	struct symbol worse = *other;

	if (symbol_is_better(other, kept)) {
		worse = *kept;
		*kept = *other;
	}
	kept->size = size ? size : kept->size;
	return !worse.name || !kept->name || !strcmp(worse.name, kept->name) ||
	       vec_push(&table->aliases, worse);
}

/* Keep one name for each address, and no label or nameless part that lies inside a function. */
static bool set_aliases_apart(struct symbol_table *table)
{
	struct symbol *symbols = table->symbols.items;
	size_t kept = 0;

	vec_foreach (symbol, &table->symbols) {
		struct symbol *last = kept ? &symbols[kept - 1] : NULL;

		if (last && symbol->address == last->address) {
			if (!merge_alias(table, last, symbol))
				return false;
		} else if (!last || symbol->rank < RANK_UNSIZED || last->rank >= RANK_UNSIZED ||
			   symbol->address - last->address >= last->size) {
			memmove(&symbols[kept++], symbol, sizeof *symbol);
		}
	}
	table->symbols.count = kept;
	return true;
}

const char *symbols_make_name(struct symbol_table *table, const char *name, const char *suffix)
{
	enum {
		CHUNK_SIZE = 16 << 10
	};
	size_t size = strlen(name) + strlen(suffix) + 1;

	if (table->chunk_room < size) {
		char *chunk =
			vec_reserve(&table->name_chunks, 1) ? malloc(size + CHUNK_SIZE) : NULL;

		if (!chunk)
			return NULL;
		table->name_chunks.items[table->name_chunks.count++] = chunk;
		table->chunk_room = size + CHUNK_SIZE;
	}

	char *made = *vec_last(&table->name_chunks) + (table->chunk_room -= size);

	stpcpy(stpcpy(made, name), suffix);
	return made;
}

bool symbols_add_made(struct symbol_table *table, struct symbol symbol, const char *name,
		      const char *suffix)
{
	symbol.name = symbols_make_name(table, name, suffix);
	return symbol.name && vec_push(&table->symbols, symbol);
}

bool symbols_keep_best(struct symbol_table *table)
{
	struct symbol *last = table->symbols.items;

	if (!vec_radix_sort(&table->symbols, address, 0))
		return false;
	vec_foreach (symbol, &table->symbols)
		if (symbol->address != last->address || symbol->rank < last->rank)
			memmove(last += symbol->address != last->address, symbol, sizeof *symbol);
	table->symbols.count = table->symbols.count ? (size_t)(last + 1 - table->symbols.items) : 0;
	return true;
}

struct symbol_table *symbol_table_create(struct auxflow_code *store, const struct image *image,
					 const struct image *debug)
{
	struct symbol_table *table = calloc(1, sizeof *table);

	if (!table || !image->is_elf)
		return table;
	if (!add_named_symbols(store, image, debug, table) || !add_plt_symbols(image, table) ||
	    !add_unwind_symbols(image, table) || !add_exidx_symbols(image, table) ||
	    !vec_radix_sort(&table->contents, address, 0) ||
	    !vec_radix_sort(&table->symbols, address, 0) ||
	    !vec_radix_sort(&table->handlers, function, 0) || !set_aliases_apart(table) ||
	    !name_ifunc_variants(image, table)) {
		symbol_table_destroy(table);
		return NULL;
	}
	return table;
}

void symbol_table_destroy(struct symbol_table *table)
{
	if (!table)
		return;
	vec_foreach (symbol, &table->symbols)
		free(symbol->made_name);
	vec_foreach (chunk, &table->name_chunks)
		free(*chunk);
	vec_free(&table->name_chunks);
	vec_free(&table->symbols);
	vec_free(&table->aliases);
	vec_free(&table->handlers);
	vec_free(&table->contents);
	image_destroy(table->unpacked);
	free(table);
}

/* ---- Asking ---- */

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

bool symbols_find_isa(const struct symbol_table *table, uint64_t address, enum isa *isa)
{
	size_t count = vec_count_at_most(&table->contents, address, address);

	if (!count || !isa_is_aarch32(*isa))
		return true;
	*isa = table->contents.items[count - 1].is_thumb ? ISA_T32 : ISA_A32;
	return !table->contents.items[count - 1].is_data;
}

const struct symbol *symbol_next_alias(const struct symbol_table *table,
				       const struct symbol *symbol, const struct symbol *alias)
{
	const symbol_list *aliases = &table->aliases;
	size_t end = alias ? (size_t)(alias - aliases->items)
			   : vec_count_at_most(aliases, address, symbol->address);

	return end && aliases->items[end - 1].address == symbol->address ? &aliases->items[end - 1]
									 : NULL;
}

const char *symbol_name(struct auxflow_code *store, const struct symbol *symbol, const char *file)
{
	/* The table is shared, and this member alone changes after it is made. */
	_Atomic(char *) *kept = &((struct symbol *)symbol)->made_name;
	const char *name = symbol->name, *slash = strrchr(file, '/');
	char *made = *kept, *none = NULL;

	if (made || (name && !name_is_mangled(name)))
		return made ? made : name;
	if (name)
		made = name_demangle(name, false);
	else if (asprintf(&made, "%s+0x%" PRIx64, slash ? slash + 1 : file, symbol->address) < 0)
		made = NULL;
	if (!store_check(store, made))
		return name ? name : file;
	if (!atomic_compare_exchange_strong(kept, &none, made))
		free(made);
	return *kept;
}
