#pragma once

#include "decoder/run/job.h"
#include "decoder/run/plan.h"

/*
 * Decode, order and write what is planned, on up to @jobs threads. Each does whatever is most
 * useful next: write a finished buffer, render a job, or decode a batch. Memory stays bounded
 * however slow the writing is. What the threads added up is left in the pipeline.
 */
bool schedule_plan(struct pipeline *pipeline, const plan *planned, unsigned jobs,
		   struct auxflow_error *error);
