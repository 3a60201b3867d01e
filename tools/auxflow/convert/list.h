/* A list of names: one a line as any editor saves them, or each exactly, ended by NUL. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Gives @take each name that is not empty. False, with errno set, if @list cannot be read. */
bool read_list(FILE *list, void (*take)(void *context, const char *name), void *context);
