#include "formats/write/text/flow_text.h"

#include "formats/base/output.h"
#include "formats/write/lines/line_writer.h"
#include "formats/write/text/call_tree.h"
#include "formats/write/text/events.h"

struct text_sink {
	struct sink sink; /* first, so that a pointer to it is one to the whole */
	const struct auxflow_capture *capture;
	struct line_format format;
	struct call_tree *calls; /* if those are shown */
	struct line_store lines;
	int fd;
	bool compresses, has_begun;
};

struct text_renderer {
	struct line_layout layout; /* first, so that a pointer to it is one to the whole */
	const struct text_sink *sink;
	struct compressor compressor;
	struct line_writer lines;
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

/* A line has one part after each run of changing columns, and the last has the line's ending. */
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

static bool render(void *context, const struct span_view *span, byte_buffer *out)
{
	struct text_renderer *renderer = context;
	const struct text_sink *sink = renderer->sink;

	if (unlikely(sink->calls) && !call_tree_render(sink->calls, span, out))
		return false;
	if (unlikely(span->type == SPAN_NOTE || span->type == SPAN_REPORT) && sink->calls &&
	    !call_stacks_keep_note(&sink->calls->stacks, span->context->tid))
		return true;
	if (unlikely(span->type != SPAN_FLOW))
		return render_event(&sink->format, &sink->capture->history,
				    &sink->capture->recorded, span, out);
	return unlikely(sink->calls) || write_lines(&renderer->lines, span, out);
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
			     sink->capture->history.store))
		return renderer;
	destroy_renderer(renderer);
	return NULL;
}

/* What the sink itself adds. Takes @text, and fails if it was not @made. */
static bool write_own(const struct text_sink *sink, byte_buffer *text, bool made,
		      struct auxflow_error *error)
{
	struct compressor compressor = { 0 };
	bool written = made && (!sink->compresses || compress_buffer(&compressor, text))
			       ? output_write(sink->fd, text, error)
			       : fail_memory(error);

	compressor_deinit(&compressor);
	vec_free(text);
	return written;
}

/* Not before there is output, so that a run that fails at once has written nothing. */
static bool begin_output(struct text_sink *sink, struct auxflow_error *error)
{
	byte_buffer heading = { 0 };

	if (sink->has_begun)
		return true;
	sink->has_begun = true;
	if (vec_reserve(&heading, LONGEST_HEADING))
		heading.count = (size_t)(put_heading(heading.items, &sink->format) - heading.items);
	return write_own(sink, &heading, heading.items, error);
}

static bool end_output(struct text_sink *sink, struct auxflow_error *error)
{
	byte_buffer rest = { 0 };

	if (!sink->calls)
		return begin_output(sink, error);
	return call_stacks_check_chosen(&sink->calls->stacks, sink->capture->recorded.name,
					error) &&
	       begin_output(sink, error) &&
	       write_own(sink, &rest, call_tree_finish(sink->calls, &rest), error);
}

static bool emit(struct sink *base, const byte_buffer *out, struct auxflow_error *error)
{
	struct text_sink *sink = (struct text_sink *)base;

	return begin_output(sink, error) && output_write(sink->fd, out, error);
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
	struct call_tree calls = { 0 };
	struct text_sink sink = { .capture = capture,
				  .calls = output->show == AUXFLOW_SHOW_CALLS ? &calls : NULL,
				  .lines = LINE_STORE_INITIALIZER,
				  .fd = fd,
				  .compresses = output->compress };
	struct known_fields known = { .time = capture->split.has_time };
	struct auxflow_summary *summary = NULL;

	vec_foreach (stream, &capture->split.streams)
		known.cpu |= stream->cpu != AUXFLOW_UNKNOWN;
	if (!line_format_init(&sink.format, output, known, error))
		return NULL;
	sink.sink = (struct sink){ .detail = details[output->show],
				   .takes_paths = true,
				   .takes_reports = true,
				   .follows_calls = sink.calls,
				   .create_renderer = create_renderer,
				   .destroy_renderer = destroy_renderer,
				   .render = render,
				   .finish = finish,
				   .emit = emit };
	output_prepare(fd);
	if (!sink.calls ||
	    call_tree_init(&calls, &sink.format, capture->history.store, options->function) ||
	    fail_memory(error))
		summary = pass_decode(capture, options, &sink.sink, error);
	if (summary && !end_output(&sink, error)) {
		auxflow_summary_free(summary);
		summary = NULL;
	}
	call_stacks_deinit(&calls.stacks);
	return summary;
}
