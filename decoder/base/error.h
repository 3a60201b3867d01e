#pragma once

#include "auxflow.h"
#include "decoder/base/compiler.h"

PRINTF_LIKE(3, 4)
void error_set(struct auxflow_error *error, enum auxflow_status status, const char *format, ...);

/* Fill in @error and give false, for `return fail(...)`. */
#define fail(error, ...) (error_set(error, __VA_ARGS__), false)

static inline bool fail_memory(struct auxflow_error *error)
{
	return fail(error, AUXFLOW_ERROR_MEMORY,
		    "out of memory; free some, raise the memory limit or use fewer jobs");
}

/* For a file @name that cannot be read, by errno. */
void explain_errno(struct auxflow_error *error, const char *name);
#define fail_read(error, name) (explain_errno(error, name), false)
