#include "formats/write/script/perf_symbols.h"

#include "decoder/code/sections.h"

/* Among aliases the lowest wins: sized, not weak, global, few underscores, long. */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	unsigned binding = GELF_ST_BIND(symbol->st_info);
	size_t underscores = MIN(strspn(name, "_"), 0xff), length = MIN(strlen(name), 0xffff);

	return (uint32_t)!symbol->st_size << 26 | (uint32_t)(binding == STB_WEAK) << 25 |
	       (uint32_t)(binding != STB_GLOBAL) << 24 |
	       (uint32_t)(underscores << 16 | (0xffff - length));
}

static bool counts(const GElf_Sym *symbol, const char *name)
{
	unsigned type = GELF_ST_TYPE(symbol->st_info);
	unsigned visibility = GELF_ST_VISIBILITY(symbol->st_other);

	if (!*name || !symbol->st_shndx || symbol->st_shndx == SHN_ABS)
		return false;
	if (type == STT_NOTYPE)
		return *name != '$' && visibility != STV_HIDDEN && visibility != STV_INTERNAL;
	return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
}

static bool add_symbols(struct symbol_table *table, const struct image *image, const char *from)
{
	uint64_t thumb_bit = image->architecture == ARCHITECTURE_ARM;

	for_each_symbol (it, image, find_section(image, from))
		if (counts(&it.entry, it.name) &&
		    !vec_push(&table->symbols,
			      (struct symbol){ .address = it.entry.st_value & ~thumb_bit,
					       .name = it.name,
					       .size = (uint32_t)MIN(it.entry.st_size, UINT32_MAX),
					       .rank = rank_of(&it.entry, it.name) & RANK_WORST }))
			return false;
	return true;
}

/* perf takes the entries of .plt to be in the order of their relocations. */
static bool add_plt(struct symbol_table *table, const struct image *image)
{
	struct section plt = find_section(image, ".plt"), dynamic = find_section(image, ".dynsym");
	Elf_Scn *list = find_section(image, ".rela.plt").handle, *targets = dynamic.handle;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!list || !targets || !plt.handle)
		return true;

	uint64_t address = plt.header.sh_addr + (image->architecture == ARCHITECTURE_ARM ? 32 : 16);
	Elf_Data *relocations = section_data(image, list), *symbols = section_data(image, targets);

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++, address += 16) {
		const char *name =
			gelf_getsym(symbols, (int)GELF_R_SYM(relocation.r_info), &symbol)
				? section_string(image, dynamic.header.sh_link, symbol.st_name)
				: NULL;

		if (name &&
		    !symbols_add_made(table, (struct symbol){ .address = address, .size = 16 },
				      name, "@plt"))
			return false;
	}
	return true;
}

/* One without a size reaches to the next. */
static bool choose_symbols(struct symbol_table *table)
{
	enum {
		LAST_UNSIZED = 4096
	};

	if (!symbols_keep_best(table))
		return false;
	vec_foreach (symbol, &table->symbols)
		if (!symbol->size)
			symbol->size = symbol == vec_last(&table->symbols)
					       ? LAST_UNSIZED
					       : (uint32_t)MIN(symbol[1].address - symbol->address,
							       UINT32_MAX);
	return true;
}

static bool fill_table(struct symbol_table *table, struct auxflow_code *store, struct image *image)
{
	const struct image *full =
		image_is_stripped(image) ? store_debug_image(store, image) : image;

	return (!full || add_symbols(table, full, ".symtab")) &&
	       add_symbols(table, image, ".dynsym") &&
	       (!table->symbols.count || add_plt(table, image)) && choose_symbols(table);
}

static const struct symbol_table *table_of(struct perf_symbols *symbols, struct auxflow_code *store,
					   struct image *image)
{
	uint32_t index = index_map_get(&symbols->index, (uintptr_t)image);

	if (index != NO_INDEX)
		return symbols->tables.items[index];

	struct symbol_table *table = calloc(1, sizeof *table);

	if (table && fill_table(table, store, image) &&
	    vec_add(&symbols->tables, &symbols->index, (uintptr_t)image, table))
		return table;
	symbol_table_destroy(table);
	return NULL;
}

bool perf_symbols_rename(struct perf_symbols *symbols, struct auxflow_code *store,
			 struct location *location)
{
	const struct dso *dso = location->dso;

	/* The kernel and JIT code have their names from lists, which give no choice. */
	if (!dso || dso->file->kind > CODE_VDSO || !dso->image || !dso->image->is_elf)
		return true;
	pthread_mutex_lock(&store->lock);

	const struct symbol_table *table = table_of(symbols, store, dso->image);

	pthread_mutex_unlock(&store->lock);
	if (table)
		location->symbol = symbol_at(table, location->link_address, &location->same_until);
	return table;
}

void perf_symbols_deinit(struct perf_symbols *symbols)
{
	vec_foreach (table, &symbols->tables)
		symbol_table_destroy(*table);
	vec_free(&symbols->tables);
	index_map_free(&symbols->index);
}
