#pragma once

#include "decoder/pipeline/crew.h"
#include "decoder/pipeline/plan.h"

/* Add up what the crew saw. NULL when out of memory. */
struct auxflow_summary *summary_create(const struct crew *crew, const struct layout *layout,
				       const plan *planned);
void summary_destroy(struct auxflow_summary *summary);

static inline struct auxflow_file file_of_source(const struct code_source *source)
{
	return (struct auxflow_file){ .name = source->file->name,
				      .path = source->path,
				      .state = source->state,
				      .reason = source->reason };
}
