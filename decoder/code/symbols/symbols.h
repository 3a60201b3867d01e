/* The functions of an ELF file, by link-time address. */
#pragma once

#include "decoder/code/image.h"

#define RANK_UNSIZED 8U
#define RANK_NAMELESS 16U

struct symbol {
	uint64_t address;
	const char *name; /* as the file has it; NULL for a function known only from unwind data */
	_Atomic(char *) made_name; /* see symbol_name() */
	uint32_t size;
	uint32_t rank; /* among names for one address, the lowest is shown */
};

struct symbol_table {
	VEC(struct symbol) symbols;
	VEC(char *) made_names; /* such as "strlen@plt" */
};

/* @debug is the separate file with more symbols, or NULL. */
struct symbol_table *symbol_table_create(const struct image *image, const struct image *debug);
void symbol_table_destroy(struct symbol_table *table);

/* Append @symbol, named by a copy of @name and @suffix. */
bool symbols_add_made(struct symbol_table *table, struct symbol symbol, const char *name,
		      const char *suffix);

/* Sort the table, and keep the first symbol of the lowest rank at each address. */
bool symbols_keep_best(struct symbol_table *table);

/* NULL if no function holds @address. The answer is the same up to @same_until. */
const struct symbol *symbol_at(const struct symbol_table *table, uint64_t address,
			       uint64_t *same_until);

/* For people: demangled, or "libc.so.6+0x2a0f0" for a nameless function in @file. */
const char *symbol_name(struct auxflow_code *store, const struct symbol *symbol, const char *file);

bool image_is_stripped(const struct image *image);

/* Append a nameless symbol for each function that has unwind data. */
bool add_unwind_symbols(const struct image *image, struct symbol_table *table);

/* Append a symbol for each PLT stub. */
bool add_plt_symbols(const struct image *image, struct symbol_table *table);
