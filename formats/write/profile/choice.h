/* Which code files a profile is for. */
#pragma once

#include "formats/write/profile/binary.h"

/* The ELF files of which some code ran, each once. */
typedef VEC(const struct dso *) source_list;
bool list_binaries(const struct export *export, const struct counts *counts, source_list *dsos);

/* The one that the user named, or else the only program. NULL if there is none. */
const struct dso *choose_binary(const struct export *export, const struct counts *counts,
				struct auxflow_error *error);
