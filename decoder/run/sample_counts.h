/* SPE's samples, added up by instruction and branch target. */
#pragma once

#include "decoder/flow/batch.h"
#include "decoder/walk/counts.h"

struct sampled_address {
	struct view view;
	uint64_t ip, target;
	bool is_branch, is_taken;
	struct auxflow_samples sums;
};

/* All zero is an empty one. */
struct sample_counts {
	VEC(struct sampled_address) addresses;
	struct index_map index;
};

bool sample_counts_add(struct sample_counts *samples, const struct view *view,
		       const struct trace_report *report);
bool sample_counts_merge(struct sample_counts *samples, const struct sample_counts *other);
/* Replace the `samples` of @counts. */
bool sample_counts_locate(const struct sample_counts *samples, struct auxflow_code *store,
			  struct counts *counts);
void sample_counts_deinit(struct sample_counts *samples);

static inline void add_sample_sums(struct auxflow_samples *sum, const struct auxflow_samples *more)
{
	sum->count += more->count;
	sum->latency += more->latency;
	sum->l1_misses += more->l1_misses;
	sum->llc_misses += more->llc_misses;
	sum->tlb_misses += more->tlb_misses;
	sum->mispredictions += more->mispredictions;
}
