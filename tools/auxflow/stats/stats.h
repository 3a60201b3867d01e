#pragma once

#include "output_file.h"
#include "rows.h"

/* One capture of several. */
struct fleet_member {
	char *path;
	char *failure; /* or NULL */
	uint64_t instructions, gaps;
	struct stat status;
	bool was_named;
};

struct fleet {
	struct fleet_member *members;
	size_t count, failed;
};

struct stats {
	const struct arguments *arguments;
	const struct auxflow_summary *summary;
	const struct fleet *fleet; /* NULL for one capture */
	struct row_list rows;      /* in the order asked for */
};

/* The report for people, which fits one screen. */
void print_stats_text(const struct stats *stats, FILE *out);
/* All of it. */
void print_stats_json(const struct stats *stats, FILE *out);

/* The first @limit rows. */
void print_ranking_text(const struct stats *stats, size_t limit, FILE *out);
/* A key and the rows, after a comma. */
void print_ranking_json(const struct stats *stats, FILE *out);

/* Print what @tally holds, end @output and judge the result. @name is that of the input. */
enum exit_code report_stats(struct stats *stats, const struct auxflow_tally *tally,
			    struct output_file *output, const char *name);

/* A folder of captures, but not one with a perf.data: that is one capture with its code. */
bool is_fleet_folder(const char *path);

/* `stats` of all the captures that the operands name or hold. */
enum exit_code count_fleet(const struct arguments *arguments);
