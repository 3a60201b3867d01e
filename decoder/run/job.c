#include "decoder/run/job.h"

struct crew_member *crew_join(struct crew *crew)
{
	struct crew_member *member = calloc(1, sizeof *member);

	if (!member || !vec_push(&crew->members, member)) {
		free(member);
		return NULL;
	}
	if (crew->sink && crew->sink->create_renderer &&
	    !(member->renderer = crew->sink->create_renderer(crew->sink)))
		return NULL;
	return worker_init(&member->worker, &crew->setup->flow) &&
			       (!crew->counts_targets ||
				pair_counts_init(&member->worker.bench.tally.targets)) &&
			       totals_init(&member->totals, crew->setup->flow.history)
		       ? member
		       : NULL;
}

void crew_deinit(struct crew *crew)
{
	vec_foreach (entry, &crew->members) {
		struct crew_member *member = *entry;

		if (member->renderer)
			crew->sink->destroy_renderer(member->renderer);
		worker_deinit(&member->worker);
		totals_deinit(&member->totals);
		vec_free(&member->order.losers);
		free(member);
	}
	vec_free(&crew->members);
}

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

ALWAYS_INLINE bool show_span(const struct crew *crew, struct crew_member *member,
			     const struct batch *batch, const struct span *span, byte_buffer *out)
{
	if (!crew->sink || (span->type == SPAN_REPORT && !crew->sink->takes_reports))
		return true;

	struct span_view view = view_span(batch, span, crew->notes);

	return crew->sink->render(member->renderer, &view, out);
}

static uint64_t number_of(const struct batch *batch, const struct span *span)
{
	return batch->number + (uint64_t)(span - batch->spans.items);
}

static NOINLINE bool check_and_show_span(const struct crew *crew, struct crew_member *member,
					 struct batch *batch, const struct span *original,
					 byte_buffer *out)
{
	const struct flow_setup *flow = &crew->setup->flow;
	struct span span = *original;

	if (!is_kept(flow->options, batch, &span) ||
	    (crew->gate && !crew->gate->admits(crew->gate, member, batch, &span)))
		return true;
	return totals_add(&member->totals, flow->history, batch, &span,
			  number_of(batch, original)) &&
	       show_span(crew, member, batch, &span, out);
}

static bool add_up_flow(struct crew_member *member, const portion_list *portions)
{
	vec_foreach (portion, portions)
		if (!totals_add_flow(&member->totals, portion->batch, portion->at, portion->end,
				     number_of(portion->batch, portion->at)))
			return false;
	return true;
}

bool crew_render(const struct crew *crew, struct crew_member *member, portion_list *portions,
		 byte_buffer *out)
{
	bool keeps_all_flow = !crew->gate && !filter_has_time(crew->setup->flow.options);
	struct tournament *order = &member->order;

	out->count = 0;
	if ((keeps_all_flow && !add_up_flow(member, portions)) ||
	    !tournament_begin(order, portions))
		return false;
	for (struct portion *next; (next = tournament_winner(order, portions));) {
		const struct span *span = next->at++;

		tournament_replay(order, next);
		if (!(likely(keeps_all_flow && span->type == SPAN_FLOW)
			      ? show_span(crew, member, next->batch, span, out)
			      : check_and_show_span(crew, member, next->batch, span, out)))
			return false;
	}
	return !member->worker.bench.out_of_memory &&
	       (!crew->sink || !crew->sink->finish || crew->sink->finish(member->renderer, out));
}
