/* CAPTURE.json: what a decoder should find. */
#pragma once

#include "encode/workload.h"
#include "hardware/stream.h"

struct reported_sample {
	struct moment at;
	uint64_t ip;
	bool exact;
};

struct report {
	uint64_t trace_bytes;   /* in the file, each once, with no padding or filler */
	uint64_t payload_bytes; /* as the records give them */
	uint64_t aux_records, truncated, overwrite, partial, collision;
	VEC(struct loss *) losses;
	VEC(struct reported_sample) samples;
};

extern struct report report;

void report_aux_record(uint64_t flags);
/* The stream fills in how much was lost. */
struct loss *report_loss(const char *cause, const struct moment *at);
void report_sample(const struct moment *at, uint64_t ip, bool exact);

void report_write(const struct workload *workload);
