/* The options of `stats` and `annotate`. */
#pragma once

#include "command.h"

const char *by_names(size_t index);
bool set_by(struct arguments *arguments, char *value);
bool set_row_limit(struct arguments *arguments, char *value);
bool set_measure(struct arguments *arguments, char *value);
bool add_source_folder(struct arguments *arguments, char *value);
const char *measure_names(size_t index);
