#pragma once

#include "decoder/base/error.h"

/* Take a struct that starts with its size from a caller of any version. NULL gives the defaults. */
bool adopt(void *ours, size_t our_size, const void *theirs, struct auxflow_error *error);
