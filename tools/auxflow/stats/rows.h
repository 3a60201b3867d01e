/* What `stats` and `annotate` share to show the rows of a tally. */
#pragma once

#include "command.h"

struct row_list {
	const struct auxflow_row **items;
	size_t count;
};

/* Free `items`. */
struct row_list list_rows(const struct auxflow_tally *tally);

/* One of the sums over SPE's samples. */
struct measure {
	const char *key, *title;
	size_t offset;
};

enum {
	MEASURE_COUNT = 6
};

extern const struct measure measures[MEASURE_COUNT];

static inline uint64_t measure_of(const struct auxflow_samples *samples,
				  const struct measure *measure)
{
	return *(const uint64_t *)((const char *)samples + measure->offset);
}

void add_measures(struct auxflow_samples *sum, const struct auxflow_samples *more);

static inline bool has_samples(const struct auxflow_summary *summary)
{
	return summary->reports[AUXFLOW_REPORT_SPE];
}

/* Whether samples are all there is to show. */
static inline bool is_sampled(const struct auxflow_summary *summary)
{
	return has_samples(summary) && !summary->instructions;
}

/* The columns for samples, which are blank without any. Both are equally wide. */
void print_measure_titles(FILE *out);
void print_measures(const struct auxflow_samples *samples, FILE *out);

/* Such as "main+0x1c", else "libc.so.6+0x15592c", else the address. */
void print_place(const struct auxflow_target *place, FILE *out);

static inline struct auxflow_target place_of(const struct auxflow_row *row)
{
	return (struct auxflow_target){ row->binary, row->function, row->address, row->offset, 0 };
}

/* Members of a JSON object, each after a comma. */
void print_json_measures(const struct auxflow_samples *samples, FILE *out);
void print_json_source(const char *file, uint32_t line, FILE *out);
/* The same, but the first has no comma. */
void print_json_place(const struct auxflow_target *place, FILE *out);
