/*
 * Tells another build of a program from damaged trace, by where the trace contradicts the code. A
 * flipped bit misleads the walk only until the next sync point. Other code does so again and again.
 */
#pragma once

#include "decoder/flow/batch.h"

struct file_evidence {
	uint64_t contradictions, periods;

	bool is_refuted;
};

/* All zero to start with, but for the first two members. */
struct evidence {
	const struct history *history;
	struct file_evidence *by_dso;
	struct index_map seen_periods; /* how many contradictions, by DSO and period */
	VEC(uint64_t) first_periods;   /* of each address */
	struct index_map by_address;
	uint64_t corrupt_gaps;
};

bool evidence_add(struct evidence *evidence, const struct gap *gap);

/* The most contradicted one that is another build; or NULL. It may have misled the walk in the
 * others. */
const struct dso *evidence_worst(const struct evidence *evidence);
void evidence_deinit(struct evidence *evidence);
