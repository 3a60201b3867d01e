#pragma once

#include "decoder/base/error.h"

/*
 * Take a struct that starts with its size from a caller of any version. NULL gives the defaults.
 * So a new field must begin past the old sizeof, never in padding, which callers need not clear.
 */
bool adopt(void *ours, size_t our_size, const void *theirs, struct auxflow_error *error);
