#include "decoder/pipeline/crew.h"

struct crew_member *crew_join(struct crew *crew)
{
	struct crew_member *member = calloc(1, sizeof *member);

	if (!member || !vec_push(&crew->members, member)) {
		free(member);
		return NULL;
	}
	if (crew->sink && !(member->renderer = crew->sink->create_renderer(crew->sink)))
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

struct piece piece_of(const struct batch *batch, const struct span *span, const struct note *notes)
{
	struct piece piece = { .type = span->type,
			       .time = span->at.time,
			       .context = &batch->contexts.items[span->context],
			       .instructions = span->instructions };

	if (span->type == SPAN_GAP)
		piece.gap = &batch->gaps.items[span->first];
	else if (span->type == SPAN_NOTE)
		piece.note = &notes[span->first];
	else if (span->type == SPAN_REPORT)
		piece.report = &batch->reports.items[span->first];
	else if (span->steps)
		piece.steps = (struct step_range){ batch->steps.items + span->first,
						   batch->steps.items + span->first + span->steps };
	return piece;
}

static bool render_span(const struct crew *crew, struct crew_member *member, struct batch *batch,
			struct span span, const struct span *original, byte_buffer *out)
{
	const struct flow_setup *flow = &crew->setup->flow;

	if (!is_kept(flow->options, batch, &span) ||
	    (crew->gate && !crew->gate->admits(crew->gate, member, batch, &span)))
		return true;
	if (!totals_add(&member->totals, flow->history, batch, &span,
			batch->sequence + (uint64_t)(original - batch->spans.items)))
		return false;
	if (!crew->sink || (span.type == SPAN_REPORT && !crew->sink->takes_reports))
		return true;

	struct piece piece = piece_of(batch, &span, crew->notes);

	return crew->sink->render(member->renderer, &piece, out);
}

bool crew_render(const struct crew *crew, struct crew_member *member, portion_list *portions,
		 byte_buffer *out)
{
	struct merge_heap heap = merge_begin(portions);
	struct portion next;

	out->count = 0;
	while (merge_next(&heap, &next))
		for (const struct span *span = next.at; span < next.end; span++)
			if (!render_span(crew, member, next.batch, *span, span, out))
				return false;
	return !member->worker.bench.out_of_memory &&
	       (!crew->sink || !crew->sink->finish || crew->sink->finish(member->renderer, out));
}
