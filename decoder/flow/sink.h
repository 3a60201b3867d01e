/* What a writer implements to receive the flow. */
#pragma once

#include "decoder/flow/builder.h"

typedef VEC(char) byte_buffer;

/* The steps of a flow span. */
struct step_range {
	const struct step *first, *end;
};

/* One span, with all that it refers to. Its type says which of the pointers is set. */
struct span_view {
	enum span_type type;
	uint64_t time;
	const struct context *context;
	struct step_range steps;
	uint64_t instructions;
	const struct gap *gap;
	const struct note *note;
	const struct trace_report *report;
};

ALWAYS_INLINE struct span_view view_span(const struct batch *batch, const struct span *span,
					 const struct note *notes)
{
	struct span_view view = { .type = span->type,
				  .time = span->at.time,
				  .context = &batch->contexts.items[span->context],
				  .instructions = span->instructions };

	if (span->type == SPAN_GAP)
		view.gap = &batch->gaps.items[span->first];
	else if (span->type == SPAN_NOTE)
		view.note = &notes[span->first];
	else if (span->type == SPAN_REPORT)
		view.report = &batch->reports.items[span->first];
	else if (span->steps)
		view.steps = (struct step_range){ batch->steps.items + span->first,
						  batch->steps.items + span->first + span->steps };
	return view;
}

/*
 * Workers render the flow into buffers, many at a time and each with its own `renderer`. The
 * buffers are then emitted one at a time, in order. The calls that return bool give false when out
 * of memory, except emit(), which says why it failed.
 */
struct sink {
	enum detail detail;
	bool takes_paths;   /* see struct step */
	bool takes_marks;   /* see enum mark */
	bool takes_reports; /* else it gets no SPAN_REPORT */
	bool takes_ticks;   /* MARK_TICKS too */
	/* It keeps call stacks: it gets one piece at a time, in order, and applies `function`
	 * itself. */
	bool follows_calls;
	bool emits_steps; /* its buffers point to them, so they must last until emit() */
	void *(*create_renderer)(struct sink *sink); /* or NULL, if it needs none */
	void (*destroy_renderer)(void *renderer);
	bool (*render)(void *renderer, const struct span_view *view, byte_buffer *out);
	bool (*finish)(void *renderer, byte_buffer *out); /* after a buffer's last piece; or NULL */
	bool (*emit)(struct sink *sink, const byte_buffer *out, struct auxflow_error *error);
};
