/*
 * Finds loss that no flag reports. A thread that left for the kernel must come back where it left,
 * or where a signal takes it. If it does not, it ran while tracing was off, and that is a gap.
 */
#pragma once

#include "decoder/run/job.h"

/* An edge, or a gap in its place, with what it takes to check it once its batch is gone. */
struct crossing {
	struct instant at;
	uint64_t number; /* of its span in its lane */
	uint32_t lane;
	int32_t pid, tid;
	struct edge edge; /* for a gap: EDGE_UNKNOWN, and `latest` is its end */
	const struct stream *stream;
	struct queued_batch *queued;
};

struct thread_exit {
	struct crossing last; /* EDGE_UNKNOWN once the thread is back */
	uint64_t interrupted; /* where it was to go on when it last entered a handler */
};

/* All zero to start with. */
struct continuity {
	VEC(struct crossing) waiting;
	VEC(struct thread_exit) exits;
	struct index_map by_tid;
	uint64_t blind_until; /* the end of the latest gap that may be any thread's */
};

/* Call for each job in turn. In ordered output, edges of its spans that do not match become gaps.
 */
bool continuity_check(struct continuity *continuity, const struct pipeline *pipeline,
		      const portion_list *portions);

/* A count has no order until its end. Add its gaps to the pipeline's totals. */
bool continuity_finish(struct continuity *continuity, struct pipeline *pipeline);

void continuity_deinit(struct continuity *continuity);
