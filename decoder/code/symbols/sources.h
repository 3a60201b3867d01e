/* What a file tells of its functions besides its symbol tables. */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/code/symbols/symbols.h"

/* Whether @a is the more usual of two names for one address. */
bool symbol_is_better(const struct symbol *a, const struct symbol *b);

/* A copy of @name and @suffix that lasts as long as the table. */
const char *symbols_make_name(struct symbol_table *table, const char *name, const char *suffix);

/* Append a nameless symbol for each function that has unwind data, and list the handlers. */
bool add_unwind_symbols(const struct image *image, struct symbol_table *table);

/* The same for the functions of 32-bit Arm that have handlers. */
bool add_exidx_symbols(const struct image *image, struct symbol_table *table);

/* Append a symbol for each PLT stub. The table must have the resolvers of its ifuncs. */
bool add_plt_symbols(const struct image *image, struct symbol_table *table);

bool add_go_symbols(const struct image *image, struct symbol_table *table);

/* In a sorted table, give each function that an ifunc can choose an alias, as "memcpy@ifunc". */
bool name_ifunc_variants(const struct image *image, struct symbol_table *table);

/* The ELF file in .gnu_debugdata, or NULL in @unpacked if there is no sound one. */
bool unpack_mini_debug_info(struct auxflow_code *store, const struct image *image,
			    struct image **unpacked);
