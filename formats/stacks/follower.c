#include "formats/stacks/follower.h"

static struct follower *follower_of(struct sink *sink)
{
	return (struct follower *)((char *)sink - offsetof(struct follower, sink));
}

/* Pieces come one at a time, so all workers share the follower. */
static void *create_renderer(struct sink *sink)
{
	return follower_of(sink);
}

static void destroy_renderer(void *renderer)
{
	(void)renderer;
}

static bool render(void *renderer, const struct piece *piece, byte_buffer *out)
{
	struct follower *follower = renderer;
	const struct report *report = follower->export->report;

	if (!call_stacks_take(&follower->stacks, piece) ||
	    (piece->type != SPAN_FLOW && follower->mark && !follower->mark(follower, piece)))
		return false;
	/* The report is not emit()'s to look at, so a failure reaches it as the only output. */
	return likely(!report->failed) || out->count ||
	       (vec_reserve(out, sizeof report->error) &&
		memcpy(out->items, &report->error, out->count = sizeof report->error));
}

static bool emit(struct sink *sink, const byte_buffer *out, struct auxflow_error *error)
{
	(void)sink;
	if (out->count)
		memcpy(error, out->items, sizeof *error);
	return !out->count;
}

struct auxflow_summary *follow_calls(struct follower *follower, struct auxflow_error *error)
{
	const struct export *export = follower->export;
	struct auxflow_summary *summary = NULL;

	follower->sink = (struct sink){ .detail = DETAIL_RUNS,
					.takes_paths = true,
					.takes_reports = follower->mark,
					.follows_calls = true,
					.create_renderer = create_renderer,
					.destroy_renderer = destroy_renderer,
					.render = render,
					.emit = emit };
	if (call_stacks_init(&follower->stacks, export->capture->history.store,
			     export->options->function, &follower->listener) ||
	    fail_memory(error))
		summary = run_flow(export->capture, export->options, &follower->sink, error);
	return summary_if(summary,
			  summary &&
				  call_stacks_check_chosen(&follower->stacks,
							   export->capture->recorded.name, error) &&
				  (call_stacks_finish(&follower->stacks) || fail_memory(error)));
}

bool require_time(const struct export *export, const char *what, struct auxflow_error *error)
{
	return export->capture->layout.has_time ||
	       fail(error, AUXFLOW_ERROR_OPTION,
		    "%s: the trace has no timestamps for %s; leave that out, or record with them",
		    export->capture->recorded.name, what);
}
