#include "formats/write/script/script.h"

#include "formats/base/output.h"
#include "formats/write/script/records.h"
#include "formats/write/script/replay.h"
#include "formats/write/script/reports.h"
#include "formats/write/script/spe.h"

struct script_sink {
	struct sink sink; /* first, so that a pointer to it is one to the whole */
	struct script_style style;
	struct perf_symbols symbols;
	struct line_store lines;
	int fd;
	/* These change only if the pieces come one at a time. */
	struct replay replay;
	struct record_queue records;
	uint64_t unshown_spe_records;
	struct pebs_registers event_data;
};

struct script_renderer {
	struct script_sink *sink;
	struct script_lines *lines;
};

static bool write_sample(struct script_lines *lines, const struct span_view *span, byte_buffer *out)
{
	const struct sample *sample = span->note->sample;
	struct script_event event = {
		.name = lines->style->capture->recorded.events.items[sample->event].name,
		.row = { .context = span->context, .ip = sample->ip },
		.period = sample->period,
		.data_address = sample->data_address
	};

	return write_event(lines, span, &event, out);
}

static bool write_report(const struct script_renderer *renderer, struct span_view span,
			 byte_buffer *out)
{
	struct script_sink *sink = renderer->sink;
	struct trace_report merged;

	if (span.report->type == AUXFLOW_REPORT_SPE)
		return write_spe_events(renderer->lines, &span, &sink->unshown_spe_records, out);
	span.report = merge_event_data(&sink->event_data, span.report, &merged);
	return replay_flow(&sink->replay, renderer->lines, &span, out);
}

static bool render(void *context, const struct span_view *span, byte_buffer *out)
{
	const struct script_renderer *renderer = context;
	struct script_sink *sink = renderer->sink;
	bool in_turn = sink->sink.follows_calls;

	if (likely(!in_turn && span->type == SPAN_FLOW))
		return write_lines(&renderer->lines->writer, span, out);
	if (in_turn && !write_records(&sink->records, span, out))
		return false;
	if (span->type == SPAN_REPORT)
		return write_report(renderer, *span, out);
	if (span->type == SPAN_FLOW)
		return replay_flow(&sink->replay, renderer->lines, span, out);
	if (span->type == SPAN_NOTE)
		return !span->note->sample || write_sample(renderer->lines, span, out);
	if (in_turn)
		replay_gap(&sink->replay, span->gap);
	return write_error(&sink->style, span, out);
}

static void *create_renderer(struct sink *base)
{
	struct script_sink *sink = (struct script_sink *)base;
	struct script_renderer *renderer = malloc(sizeof *renderer);

	if (!renderer)
		return NULL;
	*renderer =
		(struct script_renderer){ sink, script_lines_create(&sink->style, &sink->symbols,
								    &sink->lines) };
	if (renderer->lines)
		return renderer;
	free(renderer);
	return NULL;
}

static void destroy_renderer(void *context)
{
	struct script_renderer *renderer = context;

	script_lines_destroy(renderer->lines);
	free(renderer);
}

static bool emit(struct sink *base, const byte_buffer *out, struct auxflow_error *error)
{
	return output_write(((struct script_sink *)base)->fd, out, error);
}

static struct sink sink_for(const struct script_sink *sink)
{
	const struct itrace *itrace = &sink->style.request.itrace;
	const struct replay *replay = &sink->replay;
	bool is_pt = sink->style.capture->recorded.pmu == PMU_INTEL_PT;
	bool takes_ticks =
		replay->counts_cycles || (itrace->instructions && replay->period.is_time);
	bool takes_marks = takes_ticks || (itrace->power && is_pt);
	bool takes_reports = is_pt && (itrace->power || itrace->ptwrites || itrace->transactions ||
				       itrace->other_events || itrace->event_trace);
	enum detail detail = itrace->instructions && !itrace->period ? DETAIL_INSTRUCTIONS
			     : replay->follows_steps                 ? DETAIL_RUNS
								     : DETAIL_TAKEN_BRANCHES;

	return (struct sink){ .detail = detail,
			      .takes_paths = true,
			      .takes_marks = takes_marks,
			      .takes_ticks = takes_ticks,
			      .takes_reports = takes_reports ||
					       sink->style.capture->recorded.pmu == PMU_ARM_SPE,
			      .follows_calls = sink->replay.follows_steps || takes_marks ||
					       takes_reports || sink->records.records.count,
			      .create_renderer = create_renderer,
			      .destroy_renderer = destroy_renderer,
			      .render = render,
			      .emit = emit };
}

static struct auxflow_summary *run_script(struct script_sink *sink,
					  const struct auxflow_options *options,
					  struct auxflow_error *error)
{
	byte_buffer rest = { 0 };

	sink->sink = sink_for(sink);
	output_prepare(sink->fd);

	struct auxflow_summary *summary =
		pass_decode(sink->style.capture, options, &sink->sink, error);

	if (summary &&
	    !(write_records(&sink->records, NULL, &rest) ? output_write(sink->fd, &rest, error)
							 : fail_memory(error))) {
		auxflow_summary_free(summary);
		summary = NULL;
	}
	vec_free(&rest);
	return summary;
}

struct auxflow_summary *write_script(const struct auxflow_capture *capture,
				     const struct auxflow_options *options,
				     const struct auxflow_script *script, int fd,
				     struct auxflow_error *error)
{
	struct script_sink sink = { .lines = LINE_STORE_INITIALIZER, .fd = fd };
	struct auxflow_summary *summary = NULL;

	if (options->function) {
		error_set(error, AUXFLOW_ERROR_OPTION,
			  "perf script's text cannot choose a function");
		return NULL;
	}
	if (!script_style_init(&sink.style, capture, script, error))
		return NULL;
	if ((replay_init(&sink.replay, &sink.style) &&
	     record_queue_init(&sink.records, &sink.style, options)) ||
	    fail_memory(error))
		summary = run_script(&sink, options, error);
	vec_free(&sink.records.records);
	replay_deinit(&sink.replay);
	perf_symbols_deinit(&sink.symbols);
	return summary;
}
