#include "formats/write/script/names.h"

#include "formats/base/escape.h"
#include "formats/base/numbers.h"
#include "formats/write/lines/cells.h"

enum {
	MAX_KEPT_TEXT = 8 << 20 /* then it starts again */
};

char *put_escaped(char *out, const char *name)
{
	return escape(out, name, strnlen(name, LONGEST_NAME), AUXFLOW_TEXT);
}

static char *put_file(char *out, const struct code_file *file)
{
	if (file->kind == CODE_KERNEL)
		return stpcpy(out, "[kernel.kallsyms]");
	return put_escaped(out, file->name);
}

static NOINLINE void describe(struct name_cache *names, const struct view *view, uint64_t address,
			      struct address_name *named)
{
	const struct mapping *mapping = view_lookup(view, names->store, address).mapping;
	struct location location = view_locate(view, names->store, address);

	if (names->text.count > MAX_KEPT_TEXT) {
		memset(names->slots, 0, sizeof names->slots);
		names->text.count = 0;
	}
	*named = (struct address_name){ 0 };
	if (!perf_symbols_rename(names->symbols, names->store, &location) ||
	    !vec_reserve(&names->text, (size_t)2 * LONGEST_CELL)) {
		names->out_of_memory = true;
		return;
	}

	const struct dso *dso = location.dso;
	const struct symbol *symbol =
		dso && location.symbol && location.symbol->name ? location.symbol : NULL;
	char *start = names->text.items + names->text.count;
	char *offset = put_escaped(
		start, symbol ? symbol_name(names->store, symbol, dso->file->name) : "[unknown]");
	char *file =
		symbol ? put_hex(stpcpy(offset, "+0x"), location.link_address - symbol->address)
		       : offset;
	char *end = dso ? put_file(file, dso->file) : stpcpy(file, "[unknown]");
	bool is_in_file = mapping && mapping->dso->file->kind <= CODE_VDSO;

	*named = (struct address_name){ .address = address,
					.view_key = view->key,
					.file_offset = is_in_file ? address - mapping->start +
									    mapping->file_offset
								  : address,
					.text = (uint32_t)names->text.count,
					.symbol_size = (uint16_t)(offset - start),
					.offset_size = (uint16_t)(file - offset),
					.file_size = (uint16_t)(end - file),
					.has_symbol = symbol,
					.has_file = dso };
	names->text.count += (size_t)(end - start);
}

const struct address_name *find_name(struct name_cache *names, const struct view *view,
				     uint64_t address)
{
	struct address_name *named =
		&names->slots[hash_mix(address + view->key) >> (64 - NAME_CACHE_BITS)];

	if (unlikely(named->address != address || named->view_key != view->key ||
		     !named->file_size))
		describe(names, view, address, named);
	return named;
}
