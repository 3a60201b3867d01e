#include "formats/text/flow_text.h"

#include "decoder/base/bytes.h"
#include "formats/output.h"
#include "formats/text/call_tree.h"
#include "formats/text/events.h"
#include "formats/text/line_cache.h"
#include "formats/text/numbers.h"

struct text_sink {
	struct sink sink; /* first, so that a pointer to it is one to the whole */
	const struct auxflow_capture *capture;
	struct line_format format;
	struct call_tree *calls; /* if those are shown */
	int fd;
	bool compresses, has_begun;
};

enum {
	MAX_PARTS = FIELD_IP + 1,
	LONGEST_PREFIXES = 6 * LONGEST_COMM + 256,
	KEPT_PREFIXES = 64,
};

/* The parts of a line that change with the span. The first is empty if code comes first. */
struct prefixes {
	int32_t cpu, pid, tid;
	const char *comm;
	uint64_t second;   /* in nanoseconds, where the time's whole second begins; or NO_TIME */
	uint16_t fraction; /* where the digits after the point are, or 0 */
	uint16_t count;
	uint16_t starts[MAX_PARTS + 1];
	char text[LONGEST_PREFIXES + 2 * COPY_STRIDE];
};

#define NO_TIME (UINT64_C(1) << 63)

struct text_renderer {
	const struct text_sink *sink;
	struct line_cache lines;
	struct compressor compressor;
	/* Merged streams take turns line by line, so each thread and CPU keeps its own. */
	struct prefixes prefixes[KEPT_PREFIXES];
};

static NOINLINE void make_prefixes(const struct line_format *format, const struct piece *piece,
				   struct prefixes *prefixes)
{
	const struct context *context = piece->context;
	struct row row = { .time = piece->time, .context = context };
	char *end = prefixes->text;

	memset(prefixes, 0, offsetof(struct prefixes, text));
	prefixes->cpu = context->cpu;
	prefixes->pid = context->pid;
	prefixes->tid = context->tid;
	prefixes->comm = context->comm;
	prefixes->second = piece->time ? piece->time - piece->time % NANOSECONDS : NO_TIME;
	for (const struct column *column = format->columns;
	     column < format->columns + format->column_count; column++) {
		char *start = end;

		if (field_is_of_code(column->field))
			continue;
		if (column > format->columns && field_is_of_code(column[-1].field))
			prefixes->starts[++prefixes->count] = (uint16_t)(end - prefixes->text);
		end = put_cell(end, format, column, &row, NULL);
		if (column->field == FIELD_TIME && piece->time)
			prefixes->fraction =
				(uint16_t)((char *)memchr(start, '.', (size_t)(end - start)) + 1 -
					   prefixes->text);
	}
	prefixes->starts[++prefixes->count] = (uint16_t)(end - prefixes->text);
}

ALWAYS_INLINE const struct prefixes *prefixes_for(struct text_renderer *renderer,
						  const struct piece *piece)
{
	const struct context *context = piece->context;
	struct prefixes *prefixes =
		&renderer->prefixes[(unsigned)(context->cpu < 0 ? context->tid : context->cpu) %
				    KEPT_PREFIXES];
	uint64_t fraction = (piece->time ? piece->time : NO_TIME) - prefixes->second;

	if (unlikely(fraction >= NANOSECONDS || prefixes->tid != context->tid ||
		     prefixes->comm != context->comm || prefixes->cpu != context->cpu ||
		     prefixes->pid != context->pid))
		make_prefixes(&renderer->sink->format, piece, prefixes);
	else if (prefixes->fraction)
		put_fraction(prefixes->text + prefixes->fraction, (uint32_t)fraction);
	return prefixes;
}

/* A fixed size is a few vector moves with no branch, so copy more than is needed. */
ALWAYS_INLINE char *copy_over(char *out, const char *text, size_t length, const size_t at_least)
{
	size_t done = 0;

	for (; done < at_least; done += COPY_STRIDE)
		*(stride *)(out + done) = *(const stride *)(text + done);
	for (; unlikely(done < length); done += COPY_STRIDE)
		*(stride *)(out + done) = *(const stride *)(text + done);
	return out + length;
}

ALWAYS_INLINE char *copy_part(char *out, const char **part)
{
	size_t length = load32((const uint8_t *)*part);
	const char *text = *part + sizeof(uint32_t);

	*part = text + length;
	return copy_over(out, text, length, 2 * COPY_STRIDE);
}

ALWAYS_INLINE char *copy_lines(char *out, const struct line_cache *cache,
			       const struct prefixes *prefixes)
{
	const uint32_t *line = cache->chosen.items, *end = line + cache->chosen.count;
	const char *parts = cache->parts.items;

	if (likely(prefixes->count == 1 && prefixes->starts[1] <= COPY_STRIDE)) {
		stride prefix = *(const stride *)prefixes->text;

		for (size_t prefix_size = prefixes->starts[1]; line < end; line++) {
			const char *part = parts + *line;

			*(stride *)out = prefix;
			out = copy_part(out + prefix_size, &part);
		}
	}
	for (; line < end; line++) {
		const char *part = parts + *line;

		for (const uint16_t *start = prefixes->starts;
		     start < prefixes->starts + prefixes->count; start++)
			out = copy_part(copy_over(out, prefixes->text + start[0],
						  (size_t)start[1] - start[0], COPY_STRIDE),
					&part);
	}
	return out;
}

static FOR_NEWER_CPUS bool render(void *context, const struct piece *piece, byte_buffer *out)
{
	struct text_renderer *renderer = context;
	const struct text_sink *sink = renderer->sink;

	if (unlikely(sink->calls) && !call_tree_render(sink->calls, piece, out))
		return false;
	if (unlikely(piece->type != SPAN_FLOW))
		return render_event(&sink->format, &sink->capture->history,
				    &sink->capture->recorded, piece, out);

	if (unlikely(sink->calls))
		return true;

	const struct prefixes *prefixes = prefixes_for(renderer, piece);
	struct line_cache *cache = &renderer->lines;
	size_t size;

	if (!line_cache_choose(cache, piece->steps, piece->context, &size) ||
	    !vec_reserve(out, cache->chosen.count * prefixes->starts[prefixes->count] + size +
				      4 * COPY_STRIDE))
		return false;
	out->count = (size_t)(copy_lines(out->items + out->count, cache, prefixes) - out->items);
	return true;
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

	line_cache_deinit(&renderer->lines);
	compressor_deinit(&renderer->compressor);
	free(renderer);
}

static void *create_renderer(struct sink *base)
{
	const struct text_sink *sink = (const struct text_sink *)base;
	struct text_renderer *renderer = calloc(1, sizeof *renderer);

	if (!renderer)
		return NULL;
	renderer->sink = sink;
	if (line_cache_init(&renderer->lines, &sink->format, sink->capture->history.store))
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
				  .fd = fd,
				  .compresses = output->compress };
	struct known_fields known = { .time = capture->layout.has_time };
	struct auxflow_summary *summary = NULL;

	vec_foreach (stream, &capture->layout.streams)
		known.cpu |= stream->cpu != AUXFLOW_UNKNOWN;
	if (!line_format_init(&sink.format, output, known, error))
		return NULL;
	sink.sink = (struct sink){ .detail = details[output->show],
				   .takes_paths = !sink.calls,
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
		summary = run_flow(capture, options, &sink.sink, error);
	if (summary && !end_output(&sink, error)) {
		auxflow_summary_free(summary);
		summary = NULL;
	}
	call_stacks_deinit(&calls.stacks);
	return summary;
}
