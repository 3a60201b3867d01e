/* A profile for each binary, from one count. */
#pragma once

#include "formats/write/profile/binary.h"

/* See auxflow_export_each(). @made counts the profiles. `text` in @export is not used. */
struct auxflow_summary *write_for_each(const struct export *export, binary_writer *write,
				       bool wants_edges, auxflow_profile_callback *callback,
				       void *context, size_t *made, struct auxflow_error *error);
