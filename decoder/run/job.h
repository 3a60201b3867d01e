/* A job: a stretch of the merged spans, on its way through the filters and a sink's stages. */
#pragma once

#include "decoder/backends/unit.h"
#include "decoder/flow/sink.h"
#include "decoder/run/totals.h"
#include "decoder/run/tournament.h"

/* A filter that depends on earlier spans. It sees those that the others keep, in order. */
struct ordered_filter {
	/* It may shorten a flow span. False leaves the span out. */
	bool (*keeps)(struct ordered_filter *filter, struct queued_batch *queued,
		      struct span *span);
	bool out_of_memory;
};

/* What a pass does with the flow, and what that added up to. */
struct pipeline {
	const struct unit_setup *setup;
	const struct note *notes;
	struct ordered_filter *filter; /* or NULL */
	struct sink *sink;             /* or NULL */
	enum worker_use count_use;

	struct totals totals;
	struct worker *counted; /* in a count: one worker, with the counts of all */
};

static inline bool pipeline_has_ordered_stage(const struct pipeline *pipeline)
{
	return pipeline->filter || (pipeline->sink && pipeline->sink->follow);
}

struct job {
	portion_list portions; /* none in the last job, which only ends an ordered stage */
	struct tournament order;
	byte_buffer events, out;
	bool rendered;
	const struct worker *owner; /* whose cache may still have `out` */
	struct job *next;
};

/* The ordered stage, if the pipeline has one: merge, filter, add up and follow. */
bool job_follow(struct job *job, const struct pipeline *pipeline, struct totals *totals,
		struct auxflow_error *error);

/* Render its events; or, with no ordered stage, merge, filter, add up and render its spans. */
bool job_render(struct job *job, const struct pipeline *pipeline, struct totals *totals,
		void *renderer, struct auxflow_error *error);
