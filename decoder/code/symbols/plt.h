#pragma once

#include "decoder/code/symbols/symbols.h"

/* Append a symbol for each PLT stub. False when out of memory. */
bool add_plt_symbols(const struct image *image, struct symbol_table *table);
