#include "decoder/run/continuity.h"

#include "decoder/flow/resume.h"

static bool gather(struct continuity *continuity, const struct portion *portion)
{
	const struct batch *batch = &portion->queued->batch;

	for (const struct span *span = portion->at; span < portion->end; span++) {
		if (span->type != SPAN_EDGE && span->type != SPAN_GAP)
			continue;

		const struct context *context = &batch->contexts.items[span->context];
		struct crossing crossing = { .at = span->at,
					     .number = portion->queued->first_number +
						       (uint64_t)(span - batch->spans.items),
					     .lane = portion->queued->lane,
					     .pid = context->pid,
					     .tid = context->tid,
					     .stream = portion->queued->stream,
					     .queued = portion->queued };

		if (span->type == SPAN_EDGE)
			crossing.edge = batch->edges.items[span->first];
		else
			crossing.edge.latest =
				batch->gaps.items[span->first].end_time ?: UINT64_MAX;
		if ((span->type == SPAN_GAP || context->tid != AUXFLOW_UNKNOWN) &&
		    !vec_push(&continuity->waiting, crossing))
			return false;
	}
	return true;
}

static struct context context_of(const struct flow_setup *flow, const struct crossing *crossing,
				 uint64_t *moment)
{
	const struct fragment *fragment =
		block_fragment(crossing->stream->track, crossing->edge.position.block);
	bool is_dated = flow->common_clock && crossing->at.time;
	int32_t cpu = crossing->stream->cpu;

	*moment = is_dated ? crossing->at.time : fragment->until;
	return (struct context){ cpu, crossing->pid, crossing->tid,
				 history_identity(flow->history, crossing->tid, *moment).comm,
				 view_of(flow->history, crossing->pid, cpu,
					 is_dated ? *moment : fragment->from, *moment) };
}

/* Whether all that the thread ran between the two was decoded, if it was traced. */
static bool sees_all_between(const struct continuity *continuity, const struct flow_setup *flow,
			     const struct crossing *exit, const struct crossing *resume)
{
	const struct auxflow_options *options = flow->options;
	const struct thread *thread = history_thread(flow->history, resume->tid);

	if (resume->edge.has_stayed)
		return true;
	return !options->cpus.count && !options->last && exit->at.time >= options->time_start &&
	       (!continuity->blind_until || exit->at.time > continuity->blind_until) &&
	       !(thread && thread->is_reused && exit->edge.type == EDGE_SYSCALL);
}

/* Gives the gap to the span of @resume or, in a count, to @totals. */
static bool add_gap(const struct flow_setup *flow, const struct crossing *exit,
		    const struct crossing *resume, struct totals *totals)
{
	struct stream_position position = resume->edge.position;
	struct gap gap = { .cause = AUXFLOW_CAUSE_UNTRACED,
			   .cpu = resume->stream->cpu,
			   .tid = resume->tid,
			   .start = { MIN(exit->at.time, resume->at.time), resume->at.order },
			   .end_time = resume->at.time,
			   .file_offset = block_file_offset(resume->stream->track, position.block,
							    position.offset) };
	struct context context = context_of(flow, resume, &gap.moment);

	if (totals) {
		struct span span = { .at = resume->at, .type = SPAN_GAP };
		struct batch batch = { .contexts.items = &context, .gaps.items = &gap };

		return !filter_keeps_gap(flow->options, &gap, &context) ||
		       totals_add(totals, flow->history, &batch, &span, resume->number);
	}

	struct batch *batch = &resume->queued->batch;
	struct span *span = &batch->spans.items[resume->number - resume->queued->first_number];

	assert(batch->gaps.count < batch->gaps.capacity);
	span->type = SPAN_GAP;
	span->first = (uint32_t)batch->gaps.count;
	batch->gaps.items[batch->gaps.count++] = gap;
	return true;
}

static bool is_impossible(const struct continuity *continuity, const struct flow_setup *flow,
			  struct thread_exit *exit, const struct crossing *resume)
{
	const struct edge *edge = &exit->last.edge;
	uint64_t moment;

	if (edge->type == EDGE_UNKNOWN || edge->address == resume->edge.address ||
	    !sees_all_between(continuity, flow, &exit->last, resume))
		return false;

	struct context context = context_of(flow, resume, &moment);
	enum resumption how =
		judge_resume((struct resume_code){ flow->history->store, &context.view, flow->x86 },
			     edge, resume->edge.address);

	if (how == RESUMES_IN_HANDLER)
		exit->interrupted = edge->address;
	/* A program may make its sigreturn call in a way of its own. */
	return how == RESUMES_IMPOSSIBLY &&
	       (edge->type != EDGE_SYSCALL || resume->edge.address != exit->interrupted);
}

DEFINE_ORDER(compare_crossings, struct crossing, BY(at.order) ?: BY(lane) ?: BY(number))

static bool check_waiting(struct continuity *continuity, const struct flow_setup *flow,
			  struct totals *totals)
{
	vec_sort(&continuity->waiting, compare_crossings);
	vec_foreach (crossing, &continuity->waiting) {
		if (crossing->tid == AUXFLOW_UNKNOWN) {
			continuity->blind_until =
				MAX(continuity->blind_until, crossing->edge.latest);
			continue;
		}

		struct thread_exit *exit =
			vec_find_or_add(&continuity->exits, &continuity->by_tid,
					(uint32_t)crossing->tid, (struct thread_exit){ 0 });

		if (!exit)
			return false;
		if (crossing->edge.type != EDGE_RESUME) {
			exit->last = *crossing;
			continue;
		}
		if (is_impossible(continuity, flow, exit, crossing) &&
		    !add_gap(flow, &exit->last, crossing, totals))
			return false;
		exit->last.edge.type = EDGE_UNKNOWN;
	}
	continuity->waiting.count = 0;
	return true;
}

bool continuity_check(struct continuity *continuity, const struct pipeline *pipeline,
		      const portion_list *portions)
{
	const struct flow_setup *flow = &pipeline->setup->flow;

	if (pipeline->setup->edges != EDGES_CHECKED)
		return true;
	vec_foreach (portion, portions)
		if ((portion->queued->batch.edges.count || portion->queued->batch.gaps.count) &&
		    !gather(continuity, portion))
			return false;
	return flow->detail == DETAIL_COUNTS || check_waiting(continuity, flow, NULL);
}

bool continuity_finish(struct continuity *continuity, struct pipeline *pipeline)
{
	return check_waiting(continuity, &pipeline->setup->flow, &pipeline->totals);
}

void continuity_deinit(struct continuity *continuity)
{
	vec_free(&continuity->waiting);
	vec_free(&continuity->exits);
	index_map_free(&continuity->by_tid);
}
