/* Decodes the batches of a pass, and a unit once more where flow must be withdrawn from it. */
#pragma once

#include "decoder/run/job.h"
#include "decoder/run/lanes.h"

/* What one thread decodes with. */
struct decoding {
	const struct pipeline *pipeline;
	struct worker *worker;
	struct worker *undone; /* in a count: what was counted in vain; NULL until it is needed */
	struct totals *totals;
};

/* Fill the batch of @task, which has a stream. The unit has no decoder afterwards if it is done. */
bool decode_task(struct decoding *decoding, struct task *task, struct auxflow_error *error);
