#pragma once

#include "decoder/run/job.h"
#include "decoder/run/plan.h"

/* Add up what the crew saw. NULL when out of memory. */
struct auxflow_summary *summary_create(const struct crew *crew, const struct split *split,
				       const plan *planned);
void summary_destroy(struct auxflow_summary *summary);

static inline struct auxflow_file file_of_dso(const struct dso *dso)
{
	return (struct auxflow_file){ .name = dso->file->name,
				      .path = dso->path,
				      .state = dso->state,
				      .reason = dso->reason };
}
