/* perf script's command line. */
#pragma once

#include "command.h"

/* False after a message. Call perf_options_free() either way. */
bool parse_perf_options(int argc, char **argv, struct arguments *arguments);
void perf_options_free(struct arguments *arguments);

void print_perf_options(FILE *out);
