/* The start of a perf.data file: its layout, its events, and where records and features are. */
#pragma once

#include "formats/read/perf/events.h"

struct file_section {
	uint64_t offset, size;
};

struct perf_header {
	bool swapped, piped, simpleperf;
	bool unfinished;          /* the recorder was killed: no data size, no features */
	bool features_lost;       /* the bitmap names some that are not in the file */
	struct file_section data; /* ends past the end of a file that was cut */
	struct file_section features[FEATURE_COUNT]; /* inside the file, or empty */
	struct event_table events;                   /* grows during the walk in the pipe layout */
};

/* @header starts all zero, and needs perf_header_deinit() after a failure too. */
bool read_perf_header(struct perf_header *header, const struct trace_file *file,
		      struct auxflow_error *error);
void perf_header_deinit(struct perf_header *header);
