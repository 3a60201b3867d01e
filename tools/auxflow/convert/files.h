#pragma once

#include <fts.h>
#include <stdbool.h>
#include <stdint.h>

/* The sum of @measure over a capture's files: itself, or all that are in its folder. */
uint64_t sum_over_files(char *capture, uint64_t (*measure)(const FTSENT *file));

/* Create the folders that lead to @path. False, with errno set, if one cannot be. */
bool make_folders_above(const char *path);
