#include "decoder/run/totals.h"

bool totals_init(struct totals *totals, const struct history *history)
{
	totals->gaps_by_file = calloc(history->dso_count + 1, sizeof *totals->gaps_by_file);
	return totals->gaps_by_file;
}

void totals_deinit(struct totals *totals)
{
	free(totals->gaps_by_file);
	vec_free(&totals->threads);
	index_map_free(&totals->thread_index);
	sample_counts_deinit(&totals->samples);
}

static struct thread_total *find_thread(struct totals *totals, int32_t pid, int32_t tid)
{
	return vec_find_or_add(&totals->threads, &totals->thread_index, pair_key(pid, tid),
			       (struct thread_total){ .pid = pid, .tid = tid });
}

static void keep_later(struct last_span *last, struct last_span other)
{
	if (other.order != last->order ? other.order > last->order : other.number >= last->number)
		*last = other;
}

static void widen_times(struct totals *totals, uint64_t first, uint64_t last)
{
	totals->first_time = MIN(totals->first_time - 1, first - 1) + 1; /* 0 is no time */
	totals->last_time = MAX(totals->last_time, last);
}

static void add_report(struct totals *totals, const struct trace_report *report)
{
	totals->reports[report->type]++;
	if (report->type == AUXFLOW_REPORT_CYCLES) {
		totals->cycles += report->value;
		totals->timed_instructions += report->data;
	}
}

static bool add_to_thread(struct totals *totals, const struct context *context,
			  uint64_t instructions, struct last_span last)
{
	struct thread_total *thread = totals->latest;

	if (!thread || thread->tid != context->tid || thread->pid != context->pid)
		thread = totals->latest = find_thread(totals, context->pid, context->tid);
	if (!thread)
		return false;
	thread->instructions += instructions;
	keep_later(&thread->last, last);
	return true;
}

bool totals_add_flow(struct totals *totals, const struct batch *batch, const struct span *first,
		     const struct span *end, uint64_t number)
{
	for (const struct span *span = first; span < end;) {
		const struct span *last = NULL;
		uint64_t instructions = 0, before_earliest = UINT64_MAX, latest = 0;

		for (uint32_t context = span->context; span < end && span->context == context;
		     span++) {
			if (unlikely(!span->instructions))
				continue;
			instructions += span->instructions;
			before_earliest = MIN(before_earliest, span->at.time - 1);
			latest = MAX(latest, span->at.time);
			last = span;
		}
		widen_times(totals, before_earliest + 1, latest);
		if (last &&
		    !add_to_thread(totals, &batch->contexts.items[last->context], instructions,
				   (struct last_span){ last->at.order,
						       number + (uint64_t)(last - first), false }))
			return false;
	}
	return true;
}

bool totals_add(struct totals *totals, const struct history *history, const struct batch *batch,
		const struct span *span, uint64_t number)
{
	if (span->type == SPAN_FLOW || span->type == SPAN_NOTE)
		return totals_add_flow(totals, batch, span, span + 1, number);
	widen_times(totals, span->at.time, span->at.time);
	if (span->type == SPAN_REPORT) {
		const struct trace_report *report = &batch->reports.items[span->first];

		add_report(totals, report);
		return !totals->keeps_samples || report->type != AUXFLOW_REPORT_SPE ||
		       sample_counts_add(&totals->samples,
					 &batch->contexts.items[span->context].view, report);
	}

	const struct gap *gap = &batch->gaps.items[span->first];

	totals->gaps[gap->cause]++;
	if (gap->dso)
		totals->gaps_by_file[gap->dso - history->dsos]++;
	return add_to_thread(totals, &batch->contexts.items[span->context], 0,
			     (struct last_span){ span->at.order, number, true });
}

bool totals_merge(struct totals *totals, const struct totals *other, const struct history *history)
{
	for (size_t i = 0; i < AUXFLOW_CAUSE_COUNT; i++)
		totals->gaps[i] += other->gaps[i];
	for (size_t i = 0; i < AUXFLOW_REPORT_COUNT; i++)
		totals->reports[i] += other->reports[i];
	for (size_t i = 0; i < CHARGE_COUNT; i++)
		for (size_t framed = 0; framed < 2; framed++)
			totals->charged[framed][i] += other->charged[framed][i];
	totals->cycles += other->cycles;
	totals->timed_instructions += other->timed_instructions;
	for (size_t i = 0; i < history->dso_count; i++)
		totals->gaps_by_file[i] += other->gaps_by_file[i];
	widen_times(totals, other->first_time, other->last_time);
	totals->latest = NULL;
	vec_foreach (part, &other->threads) {
		struct thread_total *thread = find_thread(totals, part->pid, part->tid);

		if (!thread)
			return false;
		thread->instructions += part->instructions;
		keep_later(&thread->last, part->last);
	}
	return sample_counts_merge(&totals->samples, &other->samples);
}
