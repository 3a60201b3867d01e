#include "formats/write/script/rewrite.h"

#include "decoder/code/find/paths.h"
#include "formats/base/escape.h"
#include "formats/base/padding.h"
#include "formats/write/script/origin.h"

enum {
	LONGEST_SOURCE_LINE = 4096, /* a longer one is cut */
	ROOM_FOR_MARK = 6 * LONGEST_SOURCE_LINE + 64,
};

/* Returns what follows the time at @text. */
static const char *rewrite_time(struct rewriter *rewriter, const char *text, char **out)
{
	const struct auxflow_script *options = &rewriter->style->request.options;
	uint64_t time = 0, base = rewriter->base_time;
	char *fraction;

	for (; *text != ':'; text++)
		if (*text >= '0')
			time = time * 10 + (uint64_t)(*text - '0');
	if (options->delta_time || (options->relative_time && !base))
		rewriter->base_time = time;
	/* Lines whose clocks differ need not be in order. */
	if (options->delta_time || options->relative_time)
		time = base ? time - MIN(time, base) : 0;
	*out = put_time(*out, time, options->nanoseconds, &fraction);
	return text;
}

static bool find_line_starts(struct source_text *source)
{
	const uint8_t *bytes =
		source->file ? image_bytes(source->file, 0, source->file->size) : NULL;

	for (uint64_t at = 0; bytes && at < source->file->size;) {
		const uint8_t *end = memchr(bytes + at, '\n', source->file->size - at);

		if (!vec_push(&source->line_starts, at))
			return false;
		at = end ? (uint64_t)(end + 1 - bytes) : source->file->size;
	}
	return !bytes || vec_push(&source->line_starts, source->file->size);
}

/* NULL when out of memory. */
static const struct source_text *source_of(struct rewriter *rewriter, struct source_line line)
{
	struct auxflow_code *store = rewriter->style->capture->history.store;
	uint64_t key = hash_mix((uintptr_t)line.folder) ^ (uintptr_t)line.file;
	struct source_text *source = vec_find(&rewriter->sources, &rewriter->source_index, key);
	char path[PATH_MAX];

	if (source || !(source = vec_add(&rewriter->sources, &rewriter->source_index, key,
					 (struct source_text){ 0 })))
		return source;
	pthread_mutex_lock(&store->lock);
	if (path_format(path, "%s%s%s", line.folder ?: "", line.folder ? "/" : "", line.file))
		source->file = store_open(store, path);
	pthread_mutex_unlock(&store->lock);
	return find_line_starts(source) ? source : NULL;
}

static char *put_source_text(char *out, const struct source_text *source, int number)
{
	uint64_t start = source->line_starts.items[number - 1];
	size_t length = MIN(source->line_starts.items[number] - start, LONGEST_SOURCE_LINE);
	const char *text = (const char *)image_bytes(source->file, start, length);

	while (length && (text[length - 1] == '\n' || text[length - 1] == '\r'))
		length--;
	out = stpcpy(out, "|");
	out = stpcpy(align_left(out, put_decimal(out, number), 8), " ");
	for (const char *tab; (tab = memchr(text, '\t', length)); text = tab + 1) {
		out = stpcpy(escape(out, text, (size_t)(tab - text), AUXFLOW_TEXT), "\t");
		length -= (size_t)(tab + 1 - text);
	}
	return stpcpy(escape(out, text, length, AUXFLOW_TEXT), "\n");
}

static bool rewrite_source(struct rewriter *rewriter, struct source_line line, char **out)
{
	struct source_line *shown =
		vec_find_or_add(&rewriter->shown, &rewriter->thread_index,
				pair_key(1, rewriter->tid), (struct source_line){ 0 });

	if (!shown)
		return false;
	if (shown->line == line.line && shown->file && !strcmp(shown->file, line.file))
		return true;

	const struct source_text *source = source_of(rewriter, line);

	*shown = line;
	if (source && line.line > 0 && (size_t)line.line < source->line_starts.count)
		*out = put_source_text(*out, source, line.line);
	return source;
}

bool rewrite(struct rewriter *rewriter, const byte_buffer *lines)
{
	const char *at = lines->items, *end = at + lines->count;
	struct source_line line;

	for (rewriter->text.count = 0; at < end;) {
		const char *mark = at;

		while (mark < end && (uint8_t)*mark > SOURCE_MARK)
			mark++;
		if (!vec_reserve(&rewriter->text, (size_t)(mark - at) + ROOM_FOR_MARK))
			return false;

		char *out = mempcpy(rewriter->text.items + rewriter->text.count, at,
				    (size_t)(mark - at));

		if (mark == end) {
			at = end;
		} else if (*mark == TIME_MARK) {
			at = rewrite_time(rewriter, mark + 1, &out);
		} else if (*mark == THREAD_MARK) {
			memcpy(&rewriter->tid, mark + 1, sizeof rewriter->tid);
			at = mark + 1 + sizeof rewriter->tid;
		} else {
			assert(*mark == SOURCE_MARK);
			memcpy(&line, mark + 1, sizeof line);
			at = mark + 1 + sizeof line;
			if (!rewrite_source(rewriter, line, &out))
				return false;
		}
		rewriter->text.count = (size_t)(out - rewriter->text.items);
	}
	return true;
}

void rewriter_deinit(struct rewriter *rewriter)
{
	vec_foreach (source, &rewriter->sources)
		vec_free(&source->line_starts);
	vec_free(&rewriter->sources);
	vec_free(&rewriter->shown);
	vec_free(&rewriter->text);
	index_map_free(&rewriter->source_index);
	index_map_free(&rewriter->thread_index);
}
