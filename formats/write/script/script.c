#include "formats/write/script/script.h"

#include "decoder/run/builds.h"
#include "decoder/run/summary.h"
#include "formats/base/output.h"
#include "formats/write/script/records.h"
#include "formats/write/script/replay.h"
#include "formats/write/script/reports.h"
#include "formats/write/script/rewrite.h"
#include "formats/write/script/spe.h"

struct script_sink {
	struct sink sink; /* first, so that a pointer to it is one to the whole */
	struct script_style style;
	struct perf_symbols symbols;
	struct line_store lines;
	int fd;
	bool shows_reports;
	struct time_ranges ranges;
	struct rewriter rewriter;

	/* Of the ordered stage. */
	struct replay replay;
	struct record_queue records;
	uint64_t spe_records;
	struct pebs_registers event_data;
};

static struct script_event event_of_sample(const struct script_style *style,
					   const struct span_view *span)
{
	const struct sample *sample = span->note->sample;

	return (struct script_event){
		.name = style->capture->recorded.events.items[sample->event].name,
		.row = { .context = span->context, .ip = sample->ip },
		.period = sample->period,
		.data_address = sample->data_address
	};
}

static bool write_sample(struct script_lines *lines, const struct span_view *span, byte_buffer *out)
{
	struct script_event event = event_of_sample(lines->style, span);

	return write_event(lines, span->time, &event, out);
}

static bool follow_report(struct script_sink *sink, struct span_view span, byte_buffer *events)
{
	uint64_t period = sink->style.request.itrace.period;
	struct trace_report merged;

	if (span.report->type == AUXFLOW_REPORT_SPE)
		return sink_event_put(events,
				      period && ++sink->spe_records % period ? REPLAY_SPE_IN_PERIOD
									     : SINK_EVENT_SPAN,
				      span);
	if (!sink->shows_reports)
		return true;
	span.report = merge_event_data(&sink->event_data, span.report, &merged);
	return replay_flow(&sink->replay, &span, events);
}

static bool follow_span(struct script_sink *sink, const struct span_view *span, byte_buffer *events)
{
	/* A gap may reach into a range. */
	if (span->type != SPAN_GAP && !time_ranges_keep(&sink->ranges, span->time)) {
		replay_skip(&sink->replay, span->context->tid);
		return true;
	}
	if (span->type == SPAN_NOTE && span->note->sample) {
		struct script_event event = event_of_sample(&sink->style, span);

		return replay_sample(&sink->replay, span, &event, events);
	}
	if (span->type == SPAN_REPORT)
		return follow_report(sink, *span, events);
	if (span->type == SPAN_FLOW)
		return replay_flow(&sink->replay, span, events);
	if (span->type == SPAN_GAP)
		replay_skip(&sink->replay, span->gap->tid);
	return sink_event_put(events, SINK_EVENT_SPAN, *span);
}

static bool follow(struct sink *base, const struct span_view *span, byte_buffer *events,
		   struct auxflow_error *error)
{
	struct script_sink *sink = (struct script_sink *)base;

	for (const struct sideband *record; (record = next_record(&sink->records, span));)
		if (!sink_event_put(events, REPLAY_RECORD, record))
			return fail_memory(error);
	return !span || follow_span(sink, span, events) || fail_memory(error);
}

static bool render(void *renderer, const struct span_view *span, byte_buffer *out)
{
	struct script_lines *lines = renderer;

	if (likely(span->type == SPAN_FLOW))
		return !style_shows_steps(lines->style) || write_lines(&lines->writer, span, out);
	if (span->type == SPAN_REPORT)
		return span->report->type != AUXFLOW_REPORT_SPE ||
		       write_spe_events(lines, span, true, out);
	if (span->type == SPAN_NOTE)
		return !span->note->sample || write_sample(lines, span, out);
	return write_error(lines->style, span, out);
}

static bool render_event(void *renderer, uint32_t type, const void *data, byte_buffer *out)
{
	struct script_lines *lines = renderer;

	if (type == REPLAY_BRANCH)
		return write_branch(lines, data, out);
	if (type == REPLAY_SAMPLE)
		return write_replayed_sample(lines, data, out);
	if (type == REPLAY_RECORD)
		return write_record(lines->style, *(const struct sideband *const *)data, out);
	return write_spe_events(lines, data, false, out);
}

static void *create_renderer(struct sink *base)
{
	struct script_sink *sink = (struct script_sink *)base;

	return script_lines_create(&sink->style, &sink->symbols, &sink->lines);
}

static void destroy_renderer(void *renderer)
{
	script_lines_destroy(renderer);
}

static bool emit(struct sink *base, const byte_buffer *out, struct auxflow_error *error)
{
	struct script_sink *sink = (struct script_sink *)base;

	if (!sink->style.is_rewritten)
		return output_write(sink->fd, out, error);
	return rewrite(&sink->rewriter, out) ? output_write(sink->fd, &sink->rewriter.text, error)
					     : fail_memory(error);
}

static void choose_stages(struct script_sink *sink)
{
	const struct itrace *itrace = &sink->style.request.itrace;
	const struct replay *replay = &sink->replay;
	bool is_pt = sink->style.capture->recorded.pmu == PMU_INTEL_PT;
	bool takes_ticks =
		replay->counts_cycles || (itrace->instructions && replay->period.is_time);
	bool takes_marks = takes_ticks || (itrace->power && is_pt);

	enum detail detail = itrace->instructions && !itrace->period ? DETAIL_INSTRUCTIONS
			     : replay->follows_steps                 ? DETAIL_RUNS
								     : DETAIL_TAKEN_BRANCHES;

	sink->shows_reports = is_pt && (itrace->power || itrace->ptwrites || itrace->transactions ||
					itrace->other_events || itrace->event_trace);

	bool is_ordered = replay->follows_steps || takes_marks || sink->shows_reports ||
			  sink->records.records.count || sink->ranges.count > 1;

	sink->sink = (struct sink){ .detail = detail,
				    .marks = takes_ticks   ? MARKS_ALL
					     : takes_marks ? MARKS_BUT_TICKS
							   : MARKS_NONE,
				    .follow = is_ordered ? follow : NULL,
				    .create_renderer = create_renderer,
				    .destroy_renderer = destroy_renderer,
				    .render = render,
				    .render_event = render_event,
				    .emit = emit };
}

/* The records before @note, and then its sample if it is kept. After the last, @note is NULL. */
static bool render_up_to(struct script_sink *sink, struct script_lines *lines,
			 const struct auxflow_options *options, const struct note *note,
			 byte_buffer *out)
{
	struct context context;
	struct span_view span = { .type = SPAN_NOTE, .context = &context, .note = note };

	for (const struct sideband *record;
	     (record = next_record(&sink->records, note ? &span : NULL));)
		if (!write_record(&sink->style, record, out))
			return false;
	if (!note || !note->sample)
		return true;
	context = context_of_note(&sink->style.capture->history, note);
	span.time = note->sample->time;
	return !filter_keeps_context(options, &context) ||
	       !time_ranges_keep(&sink->ranges, span.time) ||
	       !filter_keeps_time(options, span.time, span.time) || write_sample(lines, &span, out);
}

static struct auxflow_summary *write_without_trace(struct script_sink *sink,
						   const struct auxflow_options *options,
						   struct auxflow_error *error)
{
	enum {
		FULL_BYTES = 256 << 10
	};
	const __auto_type notes = &sink->style.capture->split.notes;
	struct auxflow_summary *summary = summary_create_empty();
	struct script_lines *lines = create_renderer(&sink->sink);
	byte_buffer out = { 0 };
	bool written = (summary && lines) || fail_memory(error);

	for (size_t i = 0; written && i <= notes->count; i++) {
		written = render_up_to(sink, lines, options,
				       i < notes->count ? &notes->items[i] : NULL, &out) ||
			  fail_memory(error);
		if (written && out.count && (out.count >= FULL_BYTES || i == notes->count)) {
			written = emit(&sink->sink, &out, error);
			out.count = 0;
		}
	}
	if (lines)
		script_lines_destroy(lines);
	vec_free(&out);
	return summary_if(summary, written);
}

struct auxflow_summary *write_script(const struct auxflow_capture *capture,
				     const struct auxflow_options *options,
				     const struct auxflow_script *script, int fd,
				     struct auxflow_error *error)
{
	struct script_sink sink = { .lines = LINE_STORE_INITIALIZER,
				    .fd = fd,
				    .rewriter.style = &sink.style };
	struct auxflow_options filters = *options;
	struct auxflow_summary *summary = NULL;

	if (options->function) {
		error_set(error, AUXFLOW_ERROR_OPTION,
			  "perf script's text cannot choose a function");
		return NULL;
	}
	if (!script_style_init(&sink.style, capture, script, error) ||
	    !time_ranges_init(&sink.ranges, &sink.style, &filters, error))
		return NULL;
	if ((replay_init(&sink.replay, &sink.style, &sink.symbols) &&
	     record_queue_init(&sink.records, &sink.style, &filters, &sink.ranges)) ||
	    fail_memory(error)) {
		choose_stages(&sink);
		output_prepare(fd);
		summary = script->no_itrace ? write_without_trace(&sink, &filters, error)
					    : decode_flow(capture, &filters, &sink.sink, error);
	}
	vec_free(&sink.records.records);
	rewriter_deinit(&sink.rewriter);
	replay_deinit(&sink.replay);
	perf_symbols_deinit(&sink.symbols);
	return summary;
}
