/* Copies of strings, one for each text, so that equal texts have equal pointers. */
#pragma once

#include "decoder/base/pair_index.h"

/* All zero is an empty one. */
struct string_pool {
	VEC(char *) strings;
	struct index_map index;
	VEC(const char *) copies; /* of lasting strings */
	struct pair_index copy_index;
	bool out_of_memory;
};

/* Of at most @size bytes of @text. Out of memory, it gives NULL and sets `out_of_memory`. */
const char *pool_text(struct string_pool *pool, const char *text, size_t size);
/* The same, but it gives "" then, and NULL only for NULL. */
const char *pool_string(struct string_pool *pool, const char *text);
/* The same for the path of @file in @folder, which may be NULL. */
const char *pool_path(struct string_pool *pool, const char *folder, const char *file);
/* The same, and faster, for strings that last until pool_forget_lasting(). */
const char *pool_lasting_path(struct string_pool *pool, const char *folder, const char *file);
void pool_forget_lasting(struct string_pool *pool);
void string_pool_deinit(struct string_pool *pool);

/* For two strings of one pool. NULL comes first. */
static inline int compare_pooled(const char *a, const char *b)
{
	return a == b ? 0 : !a ? -1 : !b ? 1 : strcmp(a, b);
}
