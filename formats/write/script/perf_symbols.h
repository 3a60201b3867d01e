/*
 * A file's symbols as perf names them. The rest of auxflow chooses other names among aliases, and
 * reads each PLT entry to see where it leads.
 */
#pragma once

#include "decoder/history/view.h"

/* Threads share it, under the store's lock. All zero is an empty one. */
struct perf_symbols {
	struct index_map index; /* by image */
	VEC(struct symbol_table *) tables;
};

/* Replace the symbol of @location. */
bool perf_symbols_rename(struct perf_symbols *symbols, struct auxflow_code *store,
			 struct location *location);
void perf_symbols_deinit(struct perf_symbols *symbols);
