/* What a writer implements to receive the flow. */
#pragma once

#include "decoder/flow/builder.h"

typedef VEC(char) byte_buffer;

/* The steps of a flow span. */
struct step_range {
	const struct step *first, *end;
};

static inline struct step_range steps_of(const step_list *list)
{
	return (struct step_range){ list->items,
				    list->count ? list->items + list->count : list->items };
}

/* One span, with all that it refers to. Its type says which of the pointers is set. */
struct span_view {
	enum span_type type;
	bool is_hidden; /* a filter leaves it out; see `follows_hidden` */
	uint64_t time;
	const struct context *context;
	struct step_range steps;
	uint64_t instructions;
	const struct gap *gap;
	const struct note *note;
	union {
		const struct trace_report *report;
		const struct edge *edge;
	};
};

/* In place: a copy would stall on the stores that have just made its source. */
ALWAYS_INLINE void view_span(struct span_view *view, const struct batch *batch,
			     const struct span *span, const struct note *notes)
{
	*view = (struct span_view){ .type = span->type,
				    .time = span->at.time,
				    .context = &batch->contexts.items[span->context],
				    .instructions = span->instructions };
	if (span->type == SPAN_GAP)
		view->gap = &batch->gaps.items[span->first];
	else if (span->type == SPAN_NOTE)
		view->note = &notes[span->first];
	else if (span->type == SPAN_REPORT)
		view->report = &batch->reports.items[span->first];
	else if (span->type == SPAN_EDGE)
		view->edge = &batch->edges.items[span->first];
	else if (span->steps)
		view->steps = (struct step_range){ batch->steps.items + span->first,
						   batch->steps.items + span->first + span->steps };
}

/* Spans of flow that follow each other, with one context. */
struct flow_range {
	const struct batch *batch;
	const struct span *first, *end;
	bool is_hidden;
};

/* What an ordered stage leaves for the workers. Its data follows it, up to the next one. */
struct sink_event {
	uint32_t type; /* the sink's own, or SINK_EVENT_SPAN */
	uint32_t size; /* with the data */
};

/* Its data is a struct span_view for render(). */
#define SINK_EVENT_SPAN UINT32_MAX

/* Gives the room for the event's data, or NULL. */
static inline void *sink_event_add(byte_buffer *events, uint32_t type, size_t size)
{
	size = sizeof(struct sink_event) + (size + 7) / 8 * 8;
	if (!vec_reserve(events, size))
		return NULL;

	struct sink_event *event = (struct sink_event *)(events->items + events->count);

	*event = (struct sink_event){ type, (uint32_t)size };
	events->count += size;
	return event + 1;
}

/* Append an event whose data is a value. */
#define sink_event_put(events, type, ...)                            \
	({                                                           \
		__typeof__((void)0, __VA_ARGS__) *data_ =            \
			sink_event_add(events, type, sizeof *data_); \
		data_ && (*data_ = (__VA_ARGS__), true);             \
	})

/*
 * The flow comes in jobs, and each job goes through these stages:
 *
 *   follow   one job at a time, in order. Only for a sink whose output depends on earlier spans
 *   render   many jobs at a time, each worker with its own renderer, into a buffer
 *   emit     one buffer at a time, in order
 *
 * What a span points to lasts until its job is rendered. Its steps may be paths.
 */
struct sink {
	enum detail detail;
	enum marks marks;
	bool follows_hidden; /* follow() also gets what leads up to the flow that the filters keep
			      */
	bool keeps_doubtful_flow; /* so that each contradiction has a gap of its own */
	bool emits_steps;         /* its buffers point to them, so they must last until emit() */

	/*
	 * NULL, or it sees each span in place of render(), and NULL after the last. A sink that has
	 * it also applies the option `function` itself.
	 */
	bool (*follow)(struct sink *sink, const struct span_view *span, byte_buffer *events,
		       struct auxflow_error *error);

	/* Or NULL. It saves a call of follow() for each span of flow, unless it is filtered. */
	bool (*follow_flow)(struct sink *sink, struct flow_range flow, byte_buffer *events,
			    struct auxflow_error *error);

	void *(*create_renderer)(struct sink *sink); /* or NULL, if it needs none */
	void (*destroy_renderer)(void *renderer);
	bool (*render)(void *renderer, const struct span_view *span, byte_buffer *out);
	bool (*render_event)(void *renderer, uint32_t type, const void *data, byte_buffer *out);
	bool (*finish)(void *renderer, byte_buffer *out); /* after all of a buffer; or NULL */

	/* Never called for an empty buffer, so a sink that renders nothing needs none. */
	bool (*emit)(struct sink *sink, const byte_buffer *out, struct auxflow_error *error);
};
