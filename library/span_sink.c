#include "library/span_sink.h"

#include "decoder/run/builds.h"
#include "library/records.h"

_Static_assert(sizeof(struct auxflow_path) == sizeof(struct step), "a path is a step");
_Static_assert(AUXFLOW_PATH_RECORDS == MAX_GROUP_STEPS, "a path's steps become its records");

struct span_sink {
	struct sink sink; /* first, so that a pointer to it is one to the whole */
	auxflow_spans_callback *callback;
	void *context;
};

static bool render(void *renderer, const struct span_view *view, byte_buffer *out)
{
	(void)renderer;
	if (!vec_reserve(out, sizeof(struct auxflow_span)))
		return false;

	struct auxflow_span *span = (struct auxflow_span *)(out->items + out->count);

	out->count += sizeof *span;
	describe_span(&span->record, view);
	span->instructions = view->instructions;
	span->paths = (const struct auxflow_path *)view->steps.first;
	span->path_count = (size_t)(view->steps.end - view->steps.first);
	return true;
}

static bool emit(struct sink *base, const byte_buffer *out, struct auxflow_error *error)
{
	const struct span_sink *sink = (const struct span_sink *)base;

	return sink->callback(sink->context, (const struct auxflow_span *)out->items,
			      out->count / sizeof(struct auxflow_span)) ||
	       fail(error, AUXFLOW_ERROR_STOPPED, "stopped by the caller");
}

struct auxflow_summary *deliver_spans(const struct auxflow_capture *capture,
				      const struct auxflow_options *options,
				      auxflow_spans_callback *callback, void *context,
				      struct auxflow_error *error)
{
	struct span_sink sink = { { .detail = DETAIL_RUNS,

				    .emits_steps = true,
				    .render = render,
				    .emit = emit },
				  callback,
				  context };

	return decode_flow(capture, options, &sink.sink, error);
}

size_t auxflow_path_records(const struct auxflow_capture *capture, const struct auxflow_path *path,
			    struct auxflow_record records[AUXFLOW_PATH_RECORDS])
{
	struct graph *graph = &capture->history.store->graph;
	struct step whole, steps[MAX_GROUP_STEPS];
	size_t count = 1;

	memcpy(&whole, path, sizeof whole);
	if (whole.group)
		count = path_expand(graph, &whole, true, steps);
	else
		steps[0] = whole;
	for (size_t i = 0; i < count; i++) {
		struct run_of_code run = run_of(graph, &steps[i]);

		records[i] = (struct auxflow_record){ .cpu = AUXFLOW_UNKNOWN,
						      .pid = AUXFLOW_UNKNOWN,
						      .tid = AUXFLOW_UNKNOWN };
		describe_run(&records[i], &run);
	}
	return count;
}
