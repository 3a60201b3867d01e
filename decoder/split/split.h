/* The split step: a capture's rings, turned into tracks and streams. It reads next to no trace. */
#pragma once

#include "decoder/flow/batch.h"
#include "decoder/split/drivers.h"
#include "decoder/split/outages.h"

struct split {
	VEC(struct extent) extents;
	VEC(struct track) tracks;
	VEC(struct stream) streams;
	VEC(struct note) notes; /* by moment */

	/* See struct flow_setup. On Arm, settle_clock() may correct them. */
	bool has_time, common_clock;
	struct time_conversion timestamps;

	const struct driver *driver;              /* of the PMU's format 0, or NULL */
	unsigned formats;                         /* a bit for each that has trace */
	uint64_t flagged[4];                      /* AUX records, by the bit of enum aux_flag */
	uint64_t unreadable[AUXFLOW_CAUSE_COUNT]; /* bytes that records name and no track has */
	uint64_t repeated;
	outage_list outages;

	/* The first AUX record whose format byte is not known, or NULL. */
	const struct aux_record *unknown_format;
};

/* Whether its times count ticks of a rate that is not known. */
static inline bool split_counts_ticks(const struct split *split)
{
	return split->has_time && !split->timestamps.valid;
}

/* Adds to the capture's warnings. @split starts as all zero; deinit it after a failure too. */
bool split_init(struct split *split, struct capture *capture, const struct history *history,
		struct auxflow_error *error);
void split_deinit(struct split *split);
