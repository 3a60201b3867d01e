/* The names of addresses, escaped and kept, for the lines that cannot be kept whole. */
#pragma once

#include "decoder/flow/sink.h"
#include "formats/script/perf_symbols.h"

struct place {
	uint64_t address, view_key;
	uint64_t file_offset; /* the address itself, if nothing is mapped there */
	uint32_t text;        /* the symbol, its "+0x1c", then the file; see place_text() */
	uint16_t symbol_size, offset_size, file_size;
	bool has_symbol, has_file;
};

enum {
	PLACE_BITS = 14
};

struct places {
	struct auxflow_code *store;
	struct perf_symbols *symbols;
	bool out_of_memory;
	byte_buffer text;
	struct place slots[1 << PLACE_BITS];
};

/* Valid until the next call. When out of memory its text is empty, and `out_of_memory` is set. */
const struct place *find_place(struct places *places, const struct view *view, uint64_t address);

static inline const char *place_text(const struct places *places, const struct place *place)
{
	return places->text.items ? places->text.items + place->text : "";
}

/* At most LONGEST_NAME bytes of a name from the capture, escaped. Returns the end. */
char *put_escaped(char *out, const char *name);
