#include "decoder/flow/batch.h"

enum {
	CACHE_LINE = 64
};

void batch_clear(struct batch *batch)
{
	batch->spans.count = batch->contexts.count = batch->gaps.count = batch->steps.count = 0;
	batch->reports.count = batch->edges.count = 0;
	batch->has_leading_gap = batch->has_trailing_gap = batch->has_flow = false;
	batch->first = batch->last = (struct instant){ 0 };
	memset(batch->charged, 0, sizeof batch->charged);
}

/*
 * Another core has read this memory since. Stores that come one by one would each wait for it to
 * give up the cache line, and a burst waits for many at once.
 */
static void reclaim(volatile char *memory, size_t start, size_t end)
{
	for (; start < end; start += CACHE_LINE)
		memory[start] = 0;
}

void batch_reclaim(struct batch *batch, size_t steps)
{
	reclaim((char *)batch->steps.items, batch->steps.count * sizeof(struct step),
		MIN(batch->steps.capacity, steps) * sizeof(struct step));
	reclaim((char *)batch->spans.items, batch->spans.count * sizeof(struct span),
		MIN(batch->spans.capacity, steps / 2) * sizeof(struct span));
}

void batch_deinit(struct batch *batch)
{
	vec_free(&batch->spans);
	vec_free(&batch->contexts);
	vec_free(&batch->gaps);
	vec_free(&batch->reports);
	vec_free(&batch->edges);
	vec_free(&batch->steps);
}

/* Without a @context it has the batch's last. */
static bool add_event(struct batch *batch, enum span_type type, size_t index, struct instant at,
		      const struct context *context)
{
	struct span span = { .at = at,
			     .weight = batch_weight(batch) + 1,
			     .context = (uint32_t)batch->contexts.count - !context,
			     .first = (uint32_t)index,
			     .type = type & 7 };

	if (batch->spans.count)
		span.at.order = MAX(at.order, vec_last(&batch->spans)->at.order);
	return (!context || vec_push(&batch->contexts, *context)) && vec_push(&batch->spans, span);
}

bool batch_add_edge(struct batch *batch, const struct edge *edge, struct instant at)
{
	return vec_push(&batch->edges, *edge) &&
	       add_event(batch, SPAN_EDGE, batch->edges.count - 1, at, NULL);
}

bool batch_add_gap(struct batch *batch, const struct gap *gap, const struct context *context)
{
	return vec_push(&batch->gaps, *gap) &&
	       add_event(batch, SPAN_GAP, batch->gaps.count - 1, gap->start, context);
}

bool batch_add_report(struct batch *batch, const struct trace_report *report, struct instant at,
		      const struct context *context)
{
	return vec_push(&batch->reports, *report) &&
	       add_event(batch, SPAN_REPORT, batch->reports.count - 1, at, context);
}

struct context context_of_note(const struct history *history, const struct note *note)
{
	const struct sample *sample = note->sample;
	struct context context = { .cpu = sample ? sample->cpu : note->switch_out->cpu,
				   .pid = sample ? sample->pid : note->switch_out->pid,
				   .tid = sample ? sample->tid : note->switch_out->tid };

	context.comm = history_identity(history, context.tid, note->moment).comm;
	if (sample)
		context.view =
			view_of(history, context.pid, context.cpu, note->moment, note->moment);
	return context;
}

bool batch_add_note(struct batch *batch, const struct history *history, const struct note *notes,
		    uint32_t index, struct instant at)
{
	struct context context = context_of_note(history, &notes[index]);

	return add_event(batch, SPAN_NOTE, index, at, &context);
}
