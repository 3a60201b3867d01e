#pragma once

#include "auxflow.h"

/* See auxflow_merge(). */
bool merge_profiles(const char *const *paths, size_t count, int fd, struct auxflow_error *error);
