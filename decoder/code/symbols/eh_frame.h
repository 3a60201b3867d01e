#pragma once

#include "decoder/code/symbols/symbols.h"

/* Append a nameless symbol for each function that has unwind data. False when out of memory. */
bool add_unwind_symbols(const struct image *image, struct symbol_table *table);
