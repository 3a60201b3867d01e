/* The functions of an ELF file, by link-time address. */
#pragma once

#include "decoder/code/image.h"

struct symbol {
	uint64_t address;
	const char *name;
	uint32_t size;
	uint32_t rank; /* among names for one address, the lowest is shown */
};

struct symbol_table {
	VEC(struct symbol) symbols;
	VEC(char *) made_names; /* such as "strlen@plt" */
};

/* NULL when out of memory. A file without symbols gives an empty table. */
struct symbol_table *symbol_table_create(const struct image *image);
void symbol_table_destroy(struct symbol_table *table);

/* NULL if no function holds @address. The answer is the same up to @same_until. */
const struct symbol *symbol_at(const struct symbol_table *table, uint64_t address,
			       uint64_t *same_until);
