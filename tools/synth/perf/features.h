/* The feature sections of perf.data. */
#pragma once

#include "common/run.h"

struct file_span {
	uint64_t offset, size;
};

/* What the features describe, beyond the options. */
struct feature_facts {
	const struct run *runs;
	size_t ring_count;
	VEC(struct file_span) auxtrace_records;
};

enum {
	FEATURE_LIMIT = 64
};

/* A bit for each feature that the capture has. */
uint64_t feature_bitmap(void);
void put_feature(struct bytes *out, unsigned feature, const struct feature_facts *facts);
