/*
 * Kernel code that kcore holds and no record maps: seccomp filters and other generated code between
 * the modules, and arm64's entry trampoline. Each part gets a DSO, which lies under all maps.
 */
#pragma once

#include "decoder/code/store.h"

enum {
	MAX_UNMAPPED_PARTS = 16
};

struct unmapped_code {
	struct code_file files[MAX_UNMAPPED_PARTS];
	struct dso *dsos;
	size_t count;
	uint64_t trampoline_exit; /* its address, or 0 */
};

/* Fills up to MAX_UNMAPPED_PARTS of @dsos, and gives their number. */
size_t unmapped_code_add(struct auxflow_code *store, struct kernel_files *kernel,
			 const struct capture *capture, struct dso *dsos);

/* NULL if kcore has no code at @address. */
struct dso *unmapped_code_at(const struct kernel_files *kernel, uint64_t address);

bool is_trampoline(const struct dso *dso);

/* Appends the functions of @dso, which is unmapped. */
bool add_unmapped_symbols(const struct dso *dso, struct symbol_table *table);
