#pragma once

#include "decoder/run/function_counts.h"
#include "decoder/run/job.h"
#include "decoder/run/plan.h"
#include "decoder/walk/counts.h"

typedef VEC(struct auxflow_file) file_list;

struct whole_summary {
	struct auxflow_summary summary; /* first, so that a pointer to it is one to the whole */
	VEC(struct auxflow_thread) threads;
	file_list files, unchecked_files;
	function_list functions;
};

/* Put the lists into `summary`, and all but `unchecked_files` in order. */
void summary_show_lists(struct whole_summary *whole);
void summary_free_lists(struct whole_summary *whole);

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
