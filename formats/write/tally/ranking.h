/* Adds one count to the rows for functions, binaries, source files, lines or branches. */
#pragma once

#include "formats/write/tally/rows.h"

/* @summary is that of the count. Namesakes stay @apart only in the first of a sum. */
bool rank_code(struct rows *rows, enum auxflow_by by, struct counted_code *code,
	       const struct auxflow_summary *summary, bool apart);

/* Make one row of the functions that share a name and a binary. */
bool join_namesakes(struct rows *rows);
