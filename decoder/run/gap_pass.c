#include "decoder/run/gap_pass.h"

struct gap_sink {
	struct sink sink; /* first, so that a pointer to it is one to the whole */
	gap_watcher *watcher;
	void *context;
};

static bool follow(struct sink *base, const struct span_view *span, byte_buffer *events,
		   struct auxflow_error *error)
{
	struct gap_sink *sink = (struct gap_sink *)base;

	(void)events;
	return !span || !span->gap || sink->watcher(sink->context, span) || fail_memory(error);
}

bool watch_gaps(const struct auxflow_capture *capture, unsigned jobs, gap_watcher *watcher,
		void *context, struct auxflow_error *error)
{
	struct gap_sink sink = {
		{ .detail = DETAIL_NONE, .keeps_doubtful_flow = true, .follow = follow },
		watcher,
		context
	};
	struct auxflow_error failure;
	struct auxflow_summary *summary = pass_decode(
		capture, &(struct auxflow_options){ .jobs = jobs }, &sink.sink, &failure);
	bool had_memory = summary || failure.status != AUXFLOW_ERROR_MEMORY;

	summary_destroy(summary);
	return had_memory || fail_memory(error);
}
