/* What kept a store from reading a file or loading a library, and how the user hears of it. */
#pragma once

#include "decoder/base/lazy_library.h"
#include "decoder/code/store.h"

/*
 * Whether the searches and loads for these @dsos so far could all finish. If not, no result that
 * rests on them may be given.
 */
bool store_is_sound(const struct auxflow_code *store, const struct dso *dsos, size_t count,
		    struct auxflow_error *error);

/* What is missing besides code, such as a debug file that cannot be read. NULL past the last. */
const char *store_warning(struct auxflow_code *store, const struct dso *dsos, size_t count,
			  size_t index);

/* For these, the caller holds the lock. */
/* lazy_library_load(), but a failure is noted, with the @loss that it means for the user. */
bool store_load_library(struct auxflow_code *store, struct lazy_library *library,
			const char *soname, const struct lazy_symbol *symbols, size_t symbol_count,
			void *table, const char *loss);
/* Around a search, so that a file that it could not read is not taken for one that is missing. */
void store_begin_search(struct auxflow_code *store, const struct dso *dso_or_null);
void store_end_search(struct auxflow_code *store, struct dso *dso);
void store_end_debug_search(struct auxflow_code *store, struct image *image);

/* Reaching or reading @path has just failed with errno. */
void store_note_unreadable(struct auxflow_code *store, const char *path, bool exists);
