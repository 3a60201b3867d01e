/*
 * The progress of each stream through its units. Units are decoded out of order, a batch at a
 * time, and leave here stitched and in order. The caller holds one lock around every call.
 */
#pragma once

#include "decoder/flow/stitch.h"
#include "decoder/run/merge.h"
#include "decoder/run/plan.h"

struct unit_progress {
	struct unit_decoder *decoder;      /* once it is started, until it is done */
	struct queued_batch *first, *last; /* decoded, but not yet stitched */
	size_t stitched;                   /* how many batches are */
	uint64_t settled;                  /* see withdrawals_settled() */
	bool running, done;
};

struct lane {
	struct merge_lane merge; /* first, so that a pointer to it is one to the lane */
	const struct plan_lane *plan;
	struct unit_progress *units;
	size_t head;    /* the first unit that is not wholly stitched */
	size_t started; /* how many units are */
	unsigned held;  /* batches being decoded, or waiting anywhere */
	uint64_t spans; /* stitched so far */
	struct stitcher stitcher;
};

struct lanes {
	const struct flow_setup *flow;
	VEC(struct lane) all;
	struct merger merger;
	struct queued_batch *spare;
	unsigned held, budget; /* batches, which bounds the memory */
	uint64_t bytes_done, bytes_planned;
};

/* One batch to decode. */
struct task {
	struct lane *lane;
	size_t unit;
	struct queued_batch *queued;
	size_t final_batches; /* how many of the unit's earlier ones no withdrawal can change */

	/* Set by decoding. */
	bool is_redone; /* it takes the place of all batches after those */
	uint64_t settled;
};

/* @lanes starts as all zero. */
bool lanes_init(struct lanes *lanes, const plan *planned, const struct flow_setup *flow,
		unsigned jobs);
void lanes_deinit(struct lanes *lanes);

/* The most useful task, or one without a lane. That of @awaited may exceed the budget. */
bool lanes_take_task(struct lanes *lanes, struct lane *awaited, struct task *task);
bool lanes_finish_task(struct lanes *lanes, const struct task *task, bool unit_is_done);

/* A job is done with the batch. */
void lanes_release(struct lanes *lanes, struct queued_batch *queued);
