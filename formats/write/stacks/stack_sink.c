#include "formats/write/stacks/stack_sink.h"

#include "decoder/calls/choice.h"
#include "decoder/run/builds.h"

static struct stack_sink *stack_sink_of(struct sink *base)
{
	return (struct stack_sink *)((char *)base - offsetof(struct stack_sink, sink));
}

static bool can_write(const struct stack_sink *sink, struct auxflow_error *error)
{
	const struct text_out *text = sink->export->text;

	if (unlikely(text->failed))
		*error = text->error;
	return !text->failed;
}

static bool follow_flow(struct sink *base, struct flow_range flow, byte_buffer *events,
			struct auxflow_error *error)
{
	struct stack_sink *sink = stack_sink_of(base);

	(void)events;
	return can_write(sink, error) &&
	       ((sink->take_flow ? sink->take_flow(sink, flow)
				 : call_stacks_skim_flow(&sink->stacks, flow)) ||
		fail_memory(error));
}

static bool follow(struct sink *base, const struct span_view *span, byte_buffer *events,
		   struct auxflow_error *error)
{
	struct stack_sink *sink = stack_sink_of(base);

	(void)events;
	if (!can_write(sink, error))
		return false;
	if (sink->take && !sink->take(sink, span, error))
		return false;
	if (sink->take && span)
		return true;
	if (!span)
		return check_choice(&sink->stacks.finder, &sink->export->capture->history, error) &&
		       (call_stacks_finish(&sink->stacks) || fail_memory(error));
	return (call_stacks_skim(&sink->stacks, span) &&
		(span->type == SPAN_FLOW || span->is_hidden || !sink->take_event ||
		 sink->take_event(sink, span))) ||
	       fail_memory(error);
}

struct auxflow_summary *follow_calls(struct stack_sink *sink, struct auxflow_error *error)
{
	const struct export *export = sink->export;

	sink->sink =
		(struct sink){ .detail = DETAIL_RUNS,
			       .follow = follow,
			       .follow_flow = sink->take && !sink->take_flow ? NULL : follow_flow,
			       .follows_hidden = true };
	if (!call_stacks_init(&sink->stacks, export->capture->history.store,
			      call_options_of(export->options, sink->folds_stubs),
			      sink->listener.enter ? &sink->listener : NULL) &&
	    !fail_memory(error))
		return NULL;
	return decode_flow(export->capture, export->options, &sink->sink, error);
}

bool require_time(const struct export *export, const char *what, struct auxflow_error *error)
{
	return export->capture->split.has_time ||
	       fail(error, AUXFLOW_ERROR_OPTION,
		    "%s: the trace has no timestamps for %s; leave that out, or record with them",
		    export->capture->recorded.name, what);
}
