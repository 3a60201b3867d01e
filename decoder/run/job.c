#include "decoder/run/job.h"

/* Flow was filtered as it was decoded, except where only the stitcher knew its time. */
static bool is_kept(const struct auxflow_options *options, const struct batch *batch,
		    const struct span *span)
{
	const struct context *context = &batch->contexts.items[span->context];

	if (span->type == SPAN_GAP)
		return filter_keeps_gap(options, &batch->gaps.items[span->first], context);
	return filter_keeps_time(options, span->at.time, span->at.time) &&
	       (span->type == SPAN_FLOW || filter_keeps_context(options, context));
}

static uint64_t number_of(const struct queued_batch *queued, const struct span *span)
{
	return queued->first_number + (uint64_t)(span - queued->batch.spans.items);
}

/* Where one job's spans go. */
struct delivery {
	struct job *job;
	const struct pipeline *pipeline;
	struct totals *totals;
	void *renderer;
	struct auxflow_error *error;
};

ALWAYS_INLINE bool deliver(const struct delivery *to, const struct batch *batch,
			   const struct span *span, const bool is_ordered)
{
	struct sink *sink = to->pipeline->sink;

	if (!sink)
		return true;

	struct span_view view = view_span(batch, span, to->pipeline->notes);

	if (is_ordered && sink->follow)
		return sink->follow(sink, &view, &to->job->events, to->error);
	return likely(is_ordered ? sink_event_put(&to->job->events, SINK_EVENT_SPAN, view)
				 : sink->render(to->renderer, &view, &to->job->out)) ||
	       fail_memory(to->error);
}

static NOINLINE bool filter_and_deliver(const struct delivery *to, struct queued_batch *queued,
					const struct span *original, bool is_ordered)
{
	const struct flow_setup *flow = &to->pipeline->setup->flow;
	struct ordered_filter *filter = to->pipeline->filter;
	struct span span = *original;

	if (!is_kept(flow->options, &queued->batch, &span) ||
	    (filter && !filter->keeps(filter, queued, &span)))
		return true;
	return (totals_add(to->totals, flow->history, &queued->batch, &span,
			   number_of(queued, original)) ||
		fail_memory(to->error)) &&
	       deliver(to, &queued->batch, &span, is_ordered);
}

ALWAYS_INLINE bool merge(const struct delivery *to, const bool is_ordered)
{
	bool keeps_all_flow =
		!to->pipeline->filter && !filter_has_time(to->pipeline->setup->flow.options);
	portion_list *portions = &to->job->portions;
	struct tournament *order = &to->job->order;

	vec_foreach (portion, portions)
		if (keeps_all_flow &&
		    !totals_add_flow(to->totals, &portion->queued->batch, portion->at, portion->end,
				     number_of(portion->queued, portion->at)))
			return fail_memory(to->error);
	if (!tournament_begin(order, portions))
		return fail_memory(to->error);
	for (struct portion *next; (next = tournament_winner(order, portions));) {
		const struct span *span = next->at++;

		tournament_replay(order, next);
		if (!(likely(keeps_all_flow && span->type == SPAN_FLOW)
			      ? deliver(to, &next->queued->batch, span, is_ordered)
			      : filter_and_deliver(to, next->queued, span, is_ordered)))
			return false;
	}
	return true;
}

bool job_follow(struct job *job, const struct pipeline *pipeline, struct totals *totals,
		struct auxflow_error *error)
{
	struct sink *sink = pipeline->sink;

	job->events.count = 0;
	if (!job->portions.count)
		return !sink || !sink->follow || sink->follow(sink, NULL, &job->events, error);
	return merge(&(struct delivery){ job, pipeline, totals, NULL, error }, true) &&
	       (!pipeline->filter || !pipeline->filter->out_of_memory || fail_memory(error));
}

static bool render_events(struct job *job, const struct sink *sink, void *renderer)
{
	for (size_t at = 0; at < job->events.count;) {
		const struct sink_event *event =
			(const struct sink_event *)(job->events.items + at);

		if (!(event->type == SINK_EVENT_SPAN
			      ? sink->render(renderer, (const struct span_view *)(event + 1),
					     &job->out)
			      : sink->render_event(renderer, event->type, event + 1, &job->out)))
			return false;
		at += event->size;
	}
	return true;
}

bool job_render(struct job *job, const struct pipeline *pipeline, struct totals *totals,
		void *renderer, struct auxflow_error *error)
{
	const struct sink *sink = pipeline->sink;

	if (!pipeline_has_ordered_stage(pipeline) &&
	    !merge(&(struct delivery){ job, pipeline, totals, renderer, error }, false))
		return false;
	return !sink ||
	       (render_events(job, sink, renderer) &&
		(!sink->finish || sink->finish(renderer, &job->out))) ||
	       fail_memory(error);
}
