#include "decoder/run/job.h"

/* Flow may have been filtered as it was decoded, except where only the stitcher knew its time. */
static bool is_kept(const struct auxflow_options *options, const struct span_view *span,
		    bool was_filtered)
{
	if (span->type == SPAN_GAP)
		return filter_keeps_gap(options, span->gap, span->context);
	return filter_keeps_time(options, span->time, span->time) &&
	       ((span->type == SPAN_FLOW && was_filtered) ||
		filter_keeps_context(options, span->context));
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

ALWAYS_INLINE bool deliver(const struct delivery *to, const struct span_view *view,
			   const bool is_ordered)
{
	struct sink *sink = to->pipeline->sink;

	if (!sink)
		return true;
	if (is_ordered && sink->follow)
		return sink->follow(sink, view, &to->job->events, to->error);
	return likely(is_ordered ? sink_event_put(&to->job->events, SINK_EVENT_SPAN, *view)
				 : sink->render(to->renderer, view, &to->job->out)) ||
	       fail_memory(to->error);
}

/* The steps follow the view, which points to them only once the buffer has stopped moving. */
static bool put_with_steps(byte_buffer *events, struct span_view view)
{
	size_t size = (size_t)(view.steps.end - view.steps.first) * sizeof(struct step);
	struct span_view *copy = sink_event_add(events, SINK_EVENT_SPAN, sizeof view + size);

	if (copy && size)
		memcpy(copy + 1, view.steps.first, size);
	if (copy)
		*copy = view;
	return copy;
}

static NOINLINE bool filter_and_deliver(const struct delivery *to, struct queued_batch *queued,
					const struct span *original, bool is_ordered)
{
	const struct pipeline *pipeline = to->pipeline;
	const struct flow_setup *flow = &pipeline->setup->flow;
	struct ordered_filter *filter = pipeline->filter;
	struct span_view view;
	bool follows_hidden = pipeline->shown && pipeline->sink->follows_hidden;
	struct span span = *original;

	view_span(&view, &queued->batch, original, pipeline->notes);
	if (span.type == SPAN_EDGE)
		return pipeline->setup->edges != EDGES_SURVEYED ||
		       filter->apply(filter, queued, &view) || fail_memory(to->error);
	if (!is_kept(flow->options, &view, true))
		return true;
	view.is_hidden = pipeline->shown && !is_kept(pipeline->shown, &view, false);
	if (filter && !filter->apply(filter, queued, &view))
		return fail_memory(to->error);
	if (view.is_hidden)
		return !follows_hidden || deliver(to, &view, is_ordered);
	if (follows_hidden && filter && filter->cut.first < filter->cut.end) {
		struct span_view start = view;

		start.is_hidden = true;
		start.steps = filter->cut;
		if (!deliver(to, &start, is_ordered))
			return false;
	}
	span.instructions = view.instructions;
	if (!totals_add(to->totals, flow->history, &queued->batch, &span,
			number_of(queued, original)))
		return fail_memory(to->error);
	if (filter && filter->makes_steps)
		return put_with_steps(&to->job->events, view) || fail_memory(to->error);
	return deliver(to, &view, is_ordered);
}

ALWAYS_INLINE bool deliver_flow(const struct delivery *to, const struct batch *batch,
				const struct span *span, const bool is_ordered)
{
	struct span_view view;

	view_span(&view, batch, span, NULL);
	return deliver(to, &view, is_ordered);
}

/* Until when the filters hide this flow from a sink that follows it; 0 if they do not. */
static uint64_t hidden_until(const struct pipeline *pipeline, const struct batch *batch,
			     const struct span *span)
{
	return pipeline->filter || !span->at.time
		       ? 0
		       : filter_hides_until(pipeline->shown, &batch->contexts.items[span->context]);
}

/*
 * The flow of the winner's context, from @first for as long as it goes on winning. If it
 * @is_hidden, only before the time @until.
 */
ALWAYS_INLINE bool follow_flow(const struct delivery *to, struct portion *winner,
			       const struct span *first, bool is_hidden, uint64_t until)
{
	struct tournament *order = &to->job->order;
	struct sink *sink = to->pipeline->sink;
	contender rival = tournament_runner_up(order);
	const struct span *end = first + 1;

	while (end < winner->end && end->type == SPAN_FLOW && end->context == first->context &&
	       (!is_hidden || end->at.time - 1 < until - 1) &&
	       ((contender)end->at.order << 64 | (size_t)order->winner) < rival)
		end++;
	winner->at = end;
	tournament_replay(order, winner);
	return sink->follow_flow(
		sink, (struct flow_range){ &winner->queued->batch, first, end, is_hidden },
		&to->job->events, to->error);
}

/* Totals need no order. */
static bool add_all_but_flow(const struct delivery *to)
{
	vec_foreach (portion, &to->job->portions)
		for (const struct span *span = portion->at; span < portion->end; span++)
			if (span->type != SPAN_FLOW &&
			    !filter_and_deliver(to, portion->queued, span, false))
				return false;
	return true;
}

ALWAYS_INLINE bool merge(const struct delivery *to, const bool is_ordered)
{
	bool keeps_all_flow = !to->pipeline->filter && !to->pipeline->shown &&
			      !filter_has_time(to->pipeline->setup->flow.options);
	bool takes_ranges = is_ordered && to->pipeline->sink && to->pipeline->sink->follow_flow &&
			    (keeps_all_flow || to->pipeline->shown);
	portion_list *portions = &to->job->portions;
	struct tournament *order = &to->job->order;

	vec_foreach (portion, portions)
		if (keeps_all_flow &&
		    !totals_add_flow(to->totals, &portion->queued->batch, portion->at, portion->end,
				     number_of(portion->queued, portion->at)))
			return fail_memory(to->error);
	if (keeps_all_flow && !to->pipeline->sink)
		return add_all_but_flow(to);
	if (!tournament_begin(order, portions))
		return fail_memory(to->error);
	for (struct portion *next; (next = tournament_winner(order, portions));) {
		const struct span *span = next->at++;

		if (takes_ranges && likely(span->type == SPAN_FLOW)) {
			uint64_t until = keeps_all_flow ? 0
							: hidden_until(to->pipeline,
								       &next->queued->batch, span);

			if (keeps_all_flow || span->at.time < until) {
				if (!follow_flow(to, next, span, !keeps_all_flow, until))
					return false;
				continue;
			}
		}
		tournament_replay(order, next);
		if (!(likely(keeps_all_flow && span->type == SPAN_FLOW)
			      ? deliver_flow(to, &next->queued->batch, span, is_ordered)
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
	return merge(&(struct delivery){ job, pipeline, totals, NULL, error }, true);
}

static bool render_events(struct job *job, const struct sink *sink, void *renderer)
{
	for (size_t at = 0; at < job->events.count;) {
		struct sink_event *event = (struct sink_event *)(job->events.items + at);
		struct span_view *view = (struct span_view *)(event + 1);

		at += event->size;
		if (event->type == SINK_EVENT_SPAN && event->size > sizeof *event + sizeof *view)
			view->steps = (struct step_range){ (const struct step *)(view + 1),
							   (const struct step *)(job->events.items +
										 at) };
		if (!(event->type == SINK_EVENT_SPAN
			      ? sink->render(renderer, view, &job->out)
			      : sink->render_event(renderer, event->type, event + 1, &job->out)))
			return false;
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
