#include "library/record_sink.h"

struct record_sink {
	struct sink sink; /* first, so that a pointer to it is one to the whole */
	const struct node *nodes;
	auxflow_records_callback *callback;
	void *context;
};

/* Rendering needs no state of its own. */
static void *create_renderer(struct sink *sink)
{
	return sink;
}

static void destroy_renderer(void *renderer)
{
	(void)renderer;
}

static void describe_event(struct auxflow_record *record, const struct piece *piece)
{
	if (piece->gap) {
		record->kind = AUXFLOW_KIND_GAP;
		record->ip = piece->gap->address;
		record->gap.end_time = piece->gap->end_time;
		record->gap.file_offset = piece->gap->file_offset;
		record->gap.cause = piece->gap->cause;
	} else if (piece->report) {
		const struct trace_report *report = piece->report;

		record->kind = (uint8_t)report_kind(report->type);
		record->ip = report->ip;
		record->report = (__typeof__(record->report)){ report->exact, (uint8_t)report->type,
							       report->latency, report->value,
							       report->data };
	} else if (piece->note->sample) {
		record->kind = AUXFLOW_KIND_SAMPLE;
		record->ip = piece->note->sample->ip;
		record->exact = piece->note->sample->exact;
	} else {
		record->kind = AUXFLOW_KIND_SWITCH;
		record->preempted = piece->note->switch_out->context_switch.preempted;
	}
}

static bool render(void *renderer, const struct piece *piece, byte_buffer *out)
{
	const struct node *nodes = ((const struct record_sink *)renderer)->nodes;
	size_t count =
		piece->type == SPAN_FLOW ? (size_t)(piece->steps.end - piece->steps.first) : 1;
	struct auxflow_record common = { .time = piece->time,
					 .cpu = piece->context->cpu,
					 .pid = piece->context->pid,
					 .tid = piece->context->tid };

	if (!count || !vec_reserve(out, count * sizeof common))
		return !count;

	struct auxflow_record *record = (struct auxflow_record *)(out->items + out->count);

	out->count += count * sizeof common;
	if (piece->type != SPAN_FLOW) {
		*record = common;
		describe_event(record, piece);
		return true;
	}
	for (const struct step *step = piece->steps.first; step < piece->steps.end;
	     step++, record++) {
		const struct node *node = &nodes[step->node];

		*record = common;
		record->ip = step->ip;
		record->to = step->to;
		record->size = node->size;
		record->instructions = node->instructions;
		record->kind = step->kind;
		record->last_size = node->last_size;
	}
	return true;
}

static bool emit(struct sink *base, const byte_buffer *out, struct auxflow_error *error)
{
	const struct record_sink *sink = (const struct record_sink *)base;

	return sink->callback(sink->context, (const struct auxflow_record *)out->items,
			      out->count / sizeof(struct auxflow_record)) ||
	       fail(error, AUXFLOW_ERROR_STOPPED, "stopped by the caller");
}

struct auxflow_summary *deliver_records(const struct auxflow_capture *capture,
					const struct auxflow_options *options,
					auxflow_records_callback *callback, void *context,
					struct auxflow_error *error)
{
	struct record_sink sink = { { .detail = DETAIL_RUNS,
				      .takes_reports = true,
				      .create_renderer = create_renderer,
				      .destroy_renderer = destroy_renderer,
				      .render = render,
				      .emit = emit },
				    capture->history.store->graph.nodes,
				    callback,
				    context };

	return run_flow(capture, options, &sink.sink, error);
}
