#pragma once

#include "command.h"

/* The report for people, which fits one screen. */
void print_stats_text(const struct auxflow_summary *summary, const struct arguments *arguments,
		      FILE *out);
/* All of @summary. */
void print_stats_json(const struct auxflow_summary *summary, FILE *out);

/* An object with a key for each cause that is not 0 in @counts, or with @zeros for every cause. */
void print_causes_json(const uint64_t counts[AUXFLOW_CAUSE_COUNT], bool zeros, FILE *out);
