#pragma once

#include "decoder/run/job.h"
#include "decoder/run/plan.h"
#include "decoder/walk/counts.h"

/* From what a pass added up. @counts is NULL unless it counted. */
struct auxflow_summary *summary_create(const struct pipeline *pipeline, const struct counts *counts,
				       const struct split *split, const plan *planned);
/* For a call that decoded nothing. */
struct auxflow_summary *summary_create_empty(void);
void summary_destroy(struct auxflow_summary *summary);

/* Gives @summary if all @went_well, and else frees it. */
struct auxflow_summary *summary_if(struct auxflow_summary *summary, bool went_well);

static inline struct auxflow_file file_of_dso(const struct dso *dso)
{
	return (struct auxflow_file){
		.name = dso->file->name,
		.path = dso->path,
		.state = dso->state,
		.reason = dso->is_unchecked
				  ? "has no recorded build id, so only the trace checks it"
				  : dso->reason
	};
}
