/* What one worker has seen of the flow, to be added up into the summary. */
#pragma once

#include "decoder/run/sample_counts.h"

struct thread_total {
	int32_t pid, tid;
	uint64_t instructions;
	struct last_span {
		uint64_t order, number;
		bool is_gap;
	} last;
};

struct totals {
	uint64_t first_time, last_time;
	uint64_t gaps[AUXFLOW_CAUSE_COUNT];
	uint64_t reports[AUXFLOW_REPORT_COUNT];
	uint64_t cycles, timed_instructions;
	uint64_t charged[2][CHARGE_COUNT]; /* bytes outside frames, and bytes of data inside */
	uint64_t *gaps_by_file;            /* for each of the history's DSOs */
	VEC(struct thread_total) threads;
	struct index_map thread_index;
	struct thread_total *latest;
	bool keeps_samples;
	struct sample_counts samples;
};

/* @totals starts as all zero. */
bool totals_init(struct totals *totals, const struct history *history);
bool totals_add(struct totals *totals, const struct history *history, const struct batch *batch,
		const struct span *span, uint64_t number);
/* Only the flow among these spans. @number is that of the first. */
bool totals_add_flow(struct totals *totals, const struct batch *batch, const struct span *first,
		     const struct span *end, uint64_t number);
bool totals_merge(struct totals *totals, const struct totals *other, const struct history *history);
void totals_deinit(struct totals *totals);
