/* A shared library that is loaded on first use, because linking it would slow every start. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct lazy_symbol {
	const char *name;
	size_t offset; /* of its pointer in the table */
};

/* For a table `struct api { LAZY_POINTER(function); ... }`. */
#define LAZY_POINTER(function) __typeof__(function) *function /* NOLINT: it declares a name */
/* clang-format off */
#define LAZY_SYMBOL(table_type, function) { #function, offsetof(table_type, function) }
/* clang-format on */

/* All zero is one that is not loaded yet. Its owner keeps other threads out of these calls. */
struct lazy_library {
	void *handle;
	bool tried;
	int shortage;      /* ENOMEM or EMFILE if that is why it failed; else 0 */
	char problem[256]; /* why it failed, as a clause that names it; else empty */
};

/* Fill in @table, once. False if the library or one of the @symbols is not on this machine. */
bool lazy_library_load(struct lazy_library *library, const char *soname,
		       const struct lazy_symbol *symbols, size_t symbol_count, void *table);
void lazy_library_close(struct lazy_library *library);
