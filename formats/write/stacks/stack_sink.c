#include "formats/write/stacks/stack_sink.h"

static struct stack_sink *stack_sink_of(struct sink *sink)
{
	return (struct stack_sink *)((char *)sink - offsetof(struct stack_sink, sink));
}

/* Pieces come one at a time, so all workers share the follower. */
static void *create_renderer(struct sink *sink)
{
	return stack_sink_of(sink);
}

static void destroy_renderer(void *renderer)
{
	(void)renderer;
}

static bool render(void *renderer, const struct span_view *span, byte_buffer *out)
{
	struct stack_sink *sink = renderer;
	const struct text_out *text = sink->export->text;

	if (!call_stacks_take(&sink->stacks, span) ||
	    (span->type != SPAN_FLOW && sink->take_event && !sink->take_event(sink, span)))
		return false;
	/* The report is not emit()'s to look at, so a failure reaches it as the only output. */
	return likely(!text->failed) || out->count ||
	       (vec_reserve(out, sizeof text->error) &&
		memcpy(out->items, &text->error, out->count = sizeof text->error));
}

static bool emit(struct sink *sink, const byte_buffer *out, struct auxflow_error *error)
{
	(void)sink;
	if (out->count)
		memcpy(error, out->items, sizeof *error);
	return !out->count;
}

struct auxflow_summary *follow_calls(struct stack_sink *sink, struct auxflow_error *error)
{
	const struct export *export = sink->export;
	struct auxflow_summary *summary = NULL;

	sink->sink = (struct sink){ .detail = DETAIL_RUNS,
				    .takes_paths = true,
				    .takes_reports = sink->take_event,
				    .follows_calls = true,
				    .create_renderer = create_renderer,
				    .destroy_renderer = destroy_renderer,
				    .render = render,
				    .emit = emit };
	if (call_stacks_init(&sink->stacks, export->capture->history.store,
			     export->options->function, &sink->listener) ||
	    fail_memory(error))
		summary = pass_decode(export->capture, export->options, &sink->sink, error);
	return summary_if(summary,
			  summary &&
				  call_stacks_check_chosen(&sink->stacks,
							   export->capture->recorded.name, error) &&
				  (call_stacks_finish(&sink->stacks) || fail_memory(error)));
}

bool require_time(const struct export *export, const char *what, struct auxflow_error *error)
{
	return export->capture->split.has_time ||
	       fail(error, AUXFLOW_ERROR_OPTION,
		    "%s: the trace has no timestamps for %s; leave that out, or record with them",
		    export->capture->recorded.name, what);
}
