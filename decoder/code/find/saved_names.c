#include "decoder/code/find/saved_names.h"

#include "decoder/code/symbols/listed_symbols.h"

void use_saved_names(struct auxflow_code *store, struct dso *dso)
{
	const struct saved_file *saved = &dso->file->saved;
	/* The kernel's are by run-time address, and all others by link-time address. */
	bool is_linked = dso->file->kind != CODE_KERNEL;

	if (saved->first_symbol == saved->end_symbol || (is_linked && !saved->is_placed))
		return;

	struct image *names = store_adopt(store, calloc(1, sizeof *names));
	struct symbol_table *table = names ? symbols_empty() : NULL;
	struct load_segment text = { saved->offset, INT32_MAX, saved->address, true };

	if (!store_check(store, table))
		return;
	names->symbols = table;

	bool made = !is_linked || vec_push(&names->segments, text);

	for (size_t i = saved->first_symbol; made && i < saved->end_symbol; i++) {
		const struct saved_symbol *symbol = &dso->capture->saved_symbols.items[i];

		made = symbols_add(table, symbol->address, symbol->size, symbol->name);
	}
	if (store_check(store, made && symbols_keep_best(table)))
		dso->names = names;
}
