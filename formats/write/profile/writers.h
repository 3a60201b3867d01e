/* The exports that need only counts, and so no order. */
#pragma once

#include "formats/base/text_out.h"

exporter write_profile; /* AutoFDO, llvm-profgen and BOLT */
exporter write_lcov;
exporter write_drcov;

/* See auxflow_merge(). */
bool merge_profiles(const char *const *paths, size_t count, int fd, struct auxflow_error *error);
