/* Which code files a profile is for. */
#pragma once

#include "formats/profile/binary.h"

/* The ELF files of which some code ran, each once. False when out of memory. */
typedef VEC(const struct code_source *) source_list;
bool list_binaries(const struct export *export, const struct census *census, source_list *sources);

/* The one that the user named, or else the only program. NULL if there is none. */
const struct code_source *choose_binary(const struct export *export, const struct census *census,
					struct auxflow_error *error);
