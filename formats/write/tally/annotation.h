/* Adds one count to the rows for the instructions of a function, also those that never ran. */
#pragma once

#include "formats/write/tally/rows.h"

/* Fails with OPTION, and adds nothing, if no function that ran has the name in @options. */
bool annotate_code(struct rows *rows, const struct auxflow_tally_options *options,
		   struct counted_code *code, struct auxflow_error *error);
