/* Copies of strings, one for each text, so that equal texts have equal pointers. */
#pragma once

#include "decoder/base/index_map.h"

/* All zero is an empty one. */
struct string_pool {
	VEC(char *) strings;
	struct index_map index;
	bool out_of_memory;
};

/* NULL stays NULL. Out of memory, it gives "" and sets `out_of_memory`. */
const char *pool_string(struct string_pool *pool, const char *text);
/* The same for the path of @file in @folder, which may be NULL. */
const char *pool_path(struct string_pool *pool, const char *folder, const char *file);
void string_pool_deinit(struct string_pool *pool);

/* For two strings of one pool. NULL comes first. */
static inline int compare_pooled(const char *a, const char *b)
{
	return a == b ? 0 : !a ? -1 : !b ? 1 : strcmp(a, b);
}
