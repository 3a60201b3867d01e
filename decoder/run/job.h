/* A job: a stretch of the merged spans, on its way through the filters and a sink's stages. */
#pragma once

#include "decoder/backends/unit.h"
#include "decoder/flow/sink.h"
#include "decoder/run/totals.h"
#include "decoder/run/tournament.h"

/* A filter that depends on earlier spans. It sees them in order. */
struct ordered_filter {
	/* It may hide the span, or give it fewer steps. */
	bool (*apply)(struct ordered_filter *filter, struct queued_batch *queued,
		      struct span_view *span);
	struct step_range cut; /* the steps that it has just taken from the start of a span */
	bool makes_steps;      /* which last only until it is applied again */
};

/* What a pass does with the flow, and what that added up to. */
struct pipeline {
	const struct unit_setup *setup;
	/* The user's options, if more is decoded than they keep, for the sake of the stacks. */
	const struct auxflow_options *shown;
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
