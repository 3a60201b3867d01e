/* Keeps names from a capture from acting on a terminal, a spreadsheet or a parser. */
#pragma once

#include "auxflow.h"

/* The most that escape() writes for @length bytes. */
static inline size_t escaped_size(size_t length)
{
	return 6 * length + 3;
}

/* Write @length bytes of @name as auxflow_escape() describes, with no NUL. Returns the end. */
char *escape(char *out, const char *name, size_t length, enum auxflow_syntax syntax);
