#include "formats/script/places.h"

#include "formats/text/cells.h"
#include "formats/text/escape.h"
#include "formats/text/numbers.h"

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

static NOINLINE void describe(struct places *places, const struct view *view, uint64_t address,
			      struct place *place)
{
	const struct mapping *mapping = view_look(view, places->store, address).mapping;
	struct location location = view_locate(view, places->store, address);

	if (places->text.count > MAX_KEPT_TEXT) {
		memset(places->slots, 0, sizeof places->slots);
		places->text.count = 0;
	}
	*place = (struct place){ 0 };
	if (!perf_symbols_rename(places->symbols, places->store, &location) ||
	    !vec_reserve(&places->text, (size_t)2 * LONGEST_CELL)) {
		places->out_of_memory = true;
		return;
	}

	const struct code_source *source = location.source;
	const struct symbol *symbol =
		source && location.symbol && location.symbol->name ? location.symbol : NULL;
	char *start = places->text.items + places->text.count;
	char *offset =
		put_escaped(start, symbol ? symbol_name(places->store, symbol, source->file->name)
					  : "[unknown]");
	char *file =
		symbol ? put_hex(stpcpy(offset, "+0x"), location.link_address - symbol->address)
		       : offset;
	char *end = source ? put_file(file, source->file) : stpcpy(file, "[unknown]");
	bool is_in_file = mapping && mapping->source->file->kind <= CODE_VDSO;

	*place = (struct place){ .address = address,
				 .view_key = view->key,
				 .file_offset = is_in_file ? address - mapping->start +
								     mapping->file_offset
							   : address,
				 .text = (uint32_t)places->text.count,
				 .symbol_size = (uint16_t)(offset - start),
				 .offset_size = (uint16_t)(file - offset),
				 .file_size = (uint16_t)(end - file),
				 .has_symbol = symbol,
				 .has_file = source };
	places->text.count += (size_t)(end - start);
}

const struct place *find_place(struct places *places, const struct view *view, uint64_t address)
{
	struct place *place = &places->slots[hash_mix(address + view->key) >> (64 - PLACE_BITS)];

	if (unlikely(place->address != address || place->view_key != view->key ||
		     !place->file_size))
		describe(places, view, address, place);
	return place;
}
