#pragma once

#include "command.h"

/* The report for people, which fits one screen. */
void print_stats_text(const struct auxflow_summary *summary, const struct arguments *arguments,
		      FILE *out);
/* All of @summary. */
void print_stats_json(const struct auxflow_summary *summary, FILE *out);
