/*
 * Puts the spans of all streams in one order: by their `order`, then by lane. The serial part only
 * cuts that order into jobs, by a few binary searches. The workers do the merging, each for its
 * job.
 */
#pragma once

#include "decoder/flow/batch.h"

/* A batch on its way from the decoder to the jobs. */
struct queued_batch {
	struct batch batch;
	const struct stream *stream; /* or NULL */
	uint32_t lane;
	uint64_t end_position;     /* of its unit's window */
	uint32_t first_block;      /* of the unit that its flow is from */
	uint64_t first_number;     /* how many spans of its lane come before it */
	struct queued_batch *next; /* in whichever list holds it */
	unsigned users;
};

/* One stream's batches that are stitched and not yet cut into jobs. */
struct merge_lane {
	struct queued_batch *first, *last;
	uint32_t next_span, cut_span; /* in `first` */
	uint32_t rank;                /* breaks ties */
	bool ended;
	uint64_t horizon; /* batches still to come have no lower order */
};

struct portion {
	struct queued_batch *queued;
	const struct span *at, *end;
};

typedef VEC(struct portion) portion_list; /* by the ranks of their lanes */

void merge_lane_append(struct merge_lane *lane, struct queued_batch *queued);

struct merger {
	VEC(struct merge_lane *) lanes; /* those that have more to give */
	uint32_t share;                 /* the most weight that one lane gives to a job */
	bool keeps_order;
};

enum cut_result {
	CUT_MADE,
	CUT_MUST_WAIT,
	CUT_ALL_DONE,
	CUT_NO_MEMORY
};

/*
 * Take the next job's spans, and count it among the `users` of their batches. With CUT_MUST_WAIT,
 * @awaited is a lane that must deliver first. Cuts depend only on the batches, not on timing.
 */
enum cut_result merger_cut(struct merger *merger, portion_list *portions,
			   struct merge_lane **awaited);
