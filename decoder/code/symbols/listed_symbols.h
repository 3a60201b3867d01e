/* Symbols that come from a list instead of an ELF file. */
#pragma once

#include "decoder/code/symbols/symbols.h"

struct symbol_table *symbols_of_kallsyms(const struct image *kallsyms);
struct symbol_table *symbols_of_perf_map(const struct image *map);

/* The address that @kallsyms gives for @name, or 0. */
uint64_t kallsyms_address(const struct image *kallsyms, const char *name);

/* To build one: make an empty table, and add to it by address. Adding copies @name. */
struct symbol_table *symbols_empty(void);
bool symbols_add(struct symbol_table *table, uint64_t address, uint64_t size, const char *name);
