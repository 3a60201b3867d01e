/* The options of perf script: those that `script` takes, and what to use for the rest. */
#pragma once

#include "options.h"

extern const struct option_spec perf_options[];

/* For `refuse` in struct command. */
bool refuse_perf_option(const char *word, bool is_close_to_option);
