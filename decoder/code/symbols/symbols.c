#include "decoder/code/symbols/symbols.h"

#include "decoder/base/radix_sort.h"
#include "decoder/code/sections.h"
#include "decoder/code/store.h"

#include <inttypes.h>
#include <libiberty/demangle.h>

/* ---- Reading ---- */

/* Sized, global and public names read best: "malloc", not "__libc_malloc". */
static uint32_t rank_of(const GElf_Sym *symbol, const char *name)
{
	uint32_t underscores = name[0] == '_' ? 1U + (name[1] == '_') : 0;

	return (symbol->st_size ? 0 : RANK_UNSIZED) | underscores << 1 |
	       (GELF_ST_BIND(symbol->st_info) == STB_LOCAL);
}

static bool add_symbol(const struct image *image, struct symbol_table *table,
		       const GElf_Sym *symbol, const char *name)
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
	return vec_push(&table->symbols, (struct symbol){ .address = address,
							  .name = name,
							  .size = (uint32_t)MIN(size, UINT32_MAX),
							  .rank = rank_of(symbol, name) });
}

static bool add_symbols(const struct image *image, struct symbol_table *table)
{
	for_each_section (section, image)
		if (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM)
			for_each_symbol (symbol, image, section)
				if (symbol.entry.st_shndx &&
				    !add_symbol(image, table, &symbol.entry, symbol.name))
					return false;
	return true;
}

bool image_is_stripped(const struct image *image)
{
	for_each_section (section, image)
		if (section.header.sh_type == SHT_SYMTAB)
			return false;
	return image->is_elf;
}

/* ---- Sorting ---- */

static bool is_better(const struct symbol *a, const struct symbol *b)
{
	return a->rank != b->rank ? a->rank < b->rank : a->name && strcmp(a->name, b->name) < 0;
}

/* Keep one name for each address, and no label or nameless part that lies inside a function. */
static void drop_aliases(struct symbol_table *table)
{
	size_t kept = 0;

	vec_foreach (symbol, &table->symbols) {
		struct symbol *last = kept ? &table->symbols.items[kept - 1] : NULL;

		if (last && symbol->address == last->address) {
			/* Unwind data knows the size that a label lacks. */
			uint32_t size = last->rank >= RANK_UNSIZED && symbol->rank >= RANK_UNSIZED
						? MIN(last->size, symbol->size)
						: 0;

			if (is_better(symbol, last))
				memcpy(last, symbol, sizeof *last);
			last->size = size ? size : last->size;
		} else if (!last || symbol->rank < RANK_UNSIZED || last->rank >= RANK_UNSIZED ||
			   symbol->address - last->address >= last->size) {
			memmove(&table->symbols.items[kept++], symbol, sizeof *symbol);
		}
	}
	table->symbols.count = kept;
}

bool symbols_add_made(struct symbol_table *table, struct symbol symbol, const char *name,
		      const char *suffix)
{
	char *made;

	if (!vec_reserve(&table->made_names, 1) || asprintf(&made, "%s%s", name, suffix) < 0)
		return false;
	symbol.name = table->made_names.items[table->made_names.count++] = made;
	return vec_push(&table->symbols, symbol);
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

struct symbol_table *symbol_table_create(const struct image *image, const struct image *debug)
{
	struct symbol_table *table = calloc(1, sizeof *table);

	if (!table || !image->is_elf)
		return table;
	if (!add_symbols(image, table) || (debug && !add_symbols(debug, table)) ||
	    !add_plt_symbols(image, table) || !add_unwind_symbols(image, table) ||
	    !vec_radix_sort(&table->symbols, address, 0)) {
		symbol_table_destroy(table);
		return NULL;
	}
	drop_aliases(table);
	return table;
}

void symbol_table_destroy(struct symbol_table *table)
{
	if (!table)
		return;
	vec_foreach (symbol, &table->symbols)
		free(symbol->made_name);
	vec_foreach (name, &table->made_names)
		free(*name);
	vec_free(&table->made_names);
	vec_free(&table->symbols);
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

struct demangled {
	VEC(char) text;
	bool out_of_memory;
};

static void append(const char *text, size_t size, void *context)
{
	struct demangled *out = context;

	out->out_of_memory |= !vec_reserve(&out->text, size + 1);
	if (out->out_of_memory)
		return;
	*(char *)mempcpy(out->text.items + out->text.count, text, size) = '\0';
	out->text.count += size;
}

/*
 * Without the parameters, but with what follows an @ or a compiler's dot, as in "f.cold". NULL when
 * out of memory, where libiberty's calls without a callback would exit.
 */
static char *demangle(const char *name)
{
	size_t length = strcspn(name, "@");
	const char *cold = strstr(name, ".cold");
	char *mangled = strndup(name, cold ? MIN(length, (size_t)(cold - name)) : length);
	struct demangled out = { 0 };

	if (!mangled)
		return NULL;
	/* Rust's older names are also valid in C++. */
	if (rust_demangle_callback(mangled, DMGL_AUTO, append, &out) ||
	    (out.text.count = 0, cplus_demangle_v3_callback(mangled, DMGL_AUTO, append, &out)))
		name += strlen(mangled);
	else
		out.text.count = 0;
	append(name, strlen(name), &out);
	free(mangled);
	if (out.out_of_memory)
		vec_free(&out.text);
	return out.text.items;
}

const char *symbol_name(struct auxflow_code *store, const struct symbol *symbol, const char *file)
{
	/* The table is shared, and this member alone changes after it is made. */
	_Atomic(char *) *kept = &((struct symbol *)symbol)->made_name;
	const char *name = symbol->name, *slash = strrchr(file, '/');
	char *made = *kept, *none = NULL;

	if (made || (name && (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))))
		return made ? made : name;
	if (name)
		made = demangle(name);
	else if (asprintf(&made, "%s+0x%" PRIx64, slash ? slash + 1 : file, symbol->address) < 0)
		made = NULL;
	if (!store_check(store, made))
		return name ? name : file;
	if (!atomic_compare_exchange_strong(kept, &none, made))
		free(made);
	return *kept;
}
