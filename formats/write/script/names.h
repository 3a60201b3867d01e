/* The names of addresses, escaped and kept, for the lines that cannot be kept whole. */
#pragma once

#include "decoder/flow/sink.h"
#include "formats/write/script/perf_symbols.h"

struct address_name {
	uint64_t address, view_key;
	uint64_t file_offset; /* the address itself, if nothing is mapped there */
	uint32_t text;        /* the symbol, its "+0x1c", then the file; see name_text() */
	uint16_t symbol_size, offset_size, file_size;
	bool has_symbol, has_file;
};

enum {
	NAME_CACHE_BITS = 14
};

struct name_cache {
	struct auxflow_code *store;
	struct perf_symbols *symbols;
	bool out_of_memory;
	byte_buffer text;
	struct address_name slots[1 << NAME_CACHE_BITS];
};

/* Valid until the next call. When out of memory its text is empty, and `out_of_memory` is set. */
const struct address_name *find_name(struct name_cache *names, const struct view *view,
				     uint64_t address);

static inline const char *name_text(const struct name_cache *names,
				    const struct address_name *named)
{
	return names->text.items ? names->text.items + named->text : "";
}

/* At most LONGEST_NAME bytes of a name from the capture, escaped. Returns the end. */
char *put_escaped(char *out, const char *name);
