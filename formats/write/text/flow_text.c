#include "formats/write/text/flow_text.h"

#include "decoder/calls/choice.h"
#include "decoder/run/builds.h"
#include "formats/base/output.h"
#include "formats/write/lines/line_writer.h"
#include "formats/write/text/call_tree.h"
#include "formats/write/text/csv_sample.h"
#include "formats/write/text/events.h"

struct text_sink {
	struct sink sink; /* first, so that a pointer to it is one to the whole */
	const struct auxflow_capture *capture;
	struct line_format format;
	struct call_tree calls; /* if those are shown */
	struct line_store lines;
	struct csv_sample sample;
	int fd;
	bool compresses, has_begun;
};

struct text_renderer {
	struct line_layout layout; /* first, so that a pointer to it is one to the whole */
	const struct text_sink *sink;
	struct compressor compressor;
	struct line_writer lines;
	struct call_writer calls;
};

static void make_prefixes(struct line_layout *layout, const struct span_view *span,
			  struct prefixes *prefixes)
{
	const struct line_format *format = &((struct text_renderer *)layout)->sink->format;
	struct row row = { .time = span->time, .context = span->context };
	char *end = prefixes->text;

	for (const struct column *column = format->columns;
	     column < format->columns + format->column_count; column++) {
		char *start = end;

		if (field_is_of_code(column->field))
			continue;
		if (column > format->columns && field_is_of_code(column[-1].field))
			prefixes->starts[++prefixes->count] = (uint16_t)(end - prefixes->text);
		end = put_cell(end, format, column, &row, NULL);
		if (column->field == FIELD_TIME && span->time)
			prefixes->fraction =
				(uint16_t)((char *)memchr(start, '.', (size_t)(end - start)) + 1 -
					   prefixes->text);
	}
	prefixes->starts[++prefixes->count] = (uint16_t)(end - prefixes->text);
}

/* A line has one part after each row of changing columns, and the last has the line's ending. */
static char *put_parts(struct line_layout *layout, char *part, const struct row *row,
		       enum line_subject subject)
{
	const struct text_sink *sink = ((struct text_renderer *)layout)->sink;
	const struct line_format *format = &sink->format;
	const struct column *first = format->columns;
	char *end = begin_part(part);

	(void)subject;
	for (const struct column *column = first; column < first + format->column_count; column++) {
		if (field_is_of_code(column->field)) {
			end = put_cell(end, format, column, row, sink->capture->history.store);
		} else if (column > first && field_is_of_code(column[-1].field)) {
			part = end_part(part, end);
			end = begin_part(part);
		}
	}
	return end_part(part, stpcpy(end, format->ending));
}

static bool follow(struct sink *base, const struct span_view *span, byte_buffer *events,
		   struct auxflow_error *error)
{
	struct text_sink *sink = (struct text_sink *)base;

	return (span || check_choice(&sink->calls.stacks.finder, &sink->capture->history, error)) &&
	       (call_tree_follow(&sink->calls, span, events) || fail_memory(error));
}

static bool follow_flow(struct sink *base, struct flow_range flow, byte_buffer *events,
			struct auxflow_error *error)
{
	return call_tree_follow_flow(&((struct text_sink *)base)->calls, flow, events) ||
	       fail_memory(error);
}

static bool render(void *context, const struct span_view *span, byte_buffer *out)
{
	struct text_renderer *renderer = context;
	const struct text_sink *sink = renderer->sink;

	if (unlikely(span->type != SPAN_FLOW))
		return render_event(&sink->format, &sink->capture->history,
				    &sink->capture->recorded, span, out);
	return write_lines(&renderer->lines, span, out);
}

static bool render_call(void *context, uint32_t type, const void *data, byte_buffer *out)
{
	struct text_renderer *renderer = context;

	if (type == CALL_EVENT_CONTEXT)
		call_writer_set_context(&renderer->calls, data);
	return type == CALL_EVENT_CONTEXT || write_call_lines(&renderer->calls, data, out);
}

static bool finish(void *context, byte_buffer *out)
{
	struct text_renderer *renderer = context;

	return !renderer->sink->compresses || !out->count ||
	       compress_buffer(&renderer->compressor, out);
}

static void destroy_renderer(void *context)
{
	struct text_renderer *renderer = context;

	line_writer_deinit(&renderer->lines);
	call_writer_deinit(&renderer->calls);
	compressor_deinit(&renderer->compressor);
	free(renderer);
}

static void *create_renderer(struct sink *base)
{
	struct text_sink *sink = (struct text_sink *)base;
	struct text_renderer *renderer = calloc(1, sizeof *renderer);

	if (!renderer)
		return NULL;
	renderer->sink = sink;
	renderer->layout = (struct line_layout){
		.shows_instructions = sink->format.show == AUXFLOW_SHOW_INSTRUCTIONS,
		.shows_branches = sink->format.show != AUXFLOW_SHOW_INSTRUCTIONS,
		.make_prefixes = make_prefixes,
		.put_parts = put_parts
	};
	if (line_writer_init(&renderer->lines, &sink->lines, &renderer->layout,
			     sink->capture->history.store) &&
	    (sink->format.show != AUXFLOW_SHOW_CALLS ||
	     call_writer_init(&renderer->calls, &sink->format, sink->capture->history.store,
			      &renderer->lines)))
		return renderer;
	destroy_renderer(renderer);
	return NULL;
}

/* Not before there is output, so that a pass that fails at once has written nothing. */
static bool begin_output(struct text_sink *sink, struct auxflow_error *error)
{
	struct compressor compressor = { 0 };
	byte_buffer start = { 0 }, *rows = &sink->sample.rows;

	if (sink->has_begun)
		return true;
	sink->has_begun = true;

	bool made = csv_sample_finish(&sink->sample, &sink->format) &&
		    vec_reserve(&start, LONGEST_HEADING + rows->count);

	if (made) {
		char *end = put_heading(start.items, &sink->format);

		if (rows->count)
			end = mempcpy(end, rows->items, rows->count);
		start.count = (size_t)(end - start.items);
	}

	bool written = made && (!sink->compresses || compress_buffer(&compressor, &start))
			       ? output_write(sink->fd, &start, error)
			       : fail_memory(error);

	compressor_deinit(&compressor);
	vec_free(&start);
	return written;
}

static bool emit(struct sink *base, const byte_buffer *out, struct auxflow_error *error)
{
	struct text_sink *sink = (struct text_sink *)base;

	if (sink->has_begun || sink->format.syntax != AUXFLOW_CSV)
		return begin_output(sink, error) && output_write(sink->fd, out, error);
	if (!csv_sample_add(&sink->sample, out, sink->compresses))
		return fail_memory(error);
	return !csv_sample_is_full(&sink->sample) || begin_output(sink, error);
}

struct auxflow_summary *write_flow_text(const struct auxflow_capture *capture,
					const struct auxflow_options *options,
					const struct auxflow_output *output, int fd,
					struct auxflow_error *error)
{
	static const enum detail details[] = { [AUXFLOW_SHOW_BRANCHES] = DETAIL_TAKEN_BRANCHES,
					       [AUXFLOW_SHOW_INSTRUCTIONS] = DETAIL_INSTRUCTIONS,
					       [AUXFLOW_SHOW_GAPS] = DETAIL_NONE,
					       [AUXFLOW_SHOW_CALLS] = DETAIL_RUNS };
	bool shows_calls = output->show == AUXFLOW_SHOW_CALLS;
	struct text_sink sink = { .capture = capture,
				  .lines = LINE_STORE_INITIALIZER,
				  .fd = fd,
				  .compresses = output->compress };
	struct known_fields known = { .time = capture->split.has_time,
				      .time_in_ticks = split_counts_ticks(&capture->split) };
	struct auxflow_summary *summary = NULL;

	vec_foreach (stream, &capture->split.streams)
		known.cpu |= stream->cpu != AUXFLOW_UNKNOWN;
	if (!line_format_init(&sink.format, output, known, error))
		return NULL;
	sink.sink = (struct sink){ .detail = details[output->show],
				   .follow = shows_calls ? follow : NULL,
				   .follow_flow = shows_calls ? follow_flow : NULL,
				   .follows_hidden = shows_calls,
				   .create_renderer = create_renderer,
				   .destroy_renderer = destroy_renderer,
				   .render = render,
				   .render_event = render_call,
				   .finish = finish,
				   .emit = emit };
	output_prepare(fd);
	if (!shows_calls ||
	    call_tree_init(&sink.calls, &sink.format, capture->history.store, options, output) ||
	    fail_memory(error))
		summary = decode_flow(capture, options, &sink.sink, error);
	call_tree_deinit(&sink.calls);

	/* The rows before a failure are sound. */
	struct auxflow_error later;
	bool written =
		(summary || sink.sample.row_count) && begin_output(&sink, summary ? error : &later);

	vec_free(&sink.sample.rows);
	return summary_if(summary, written);
}
