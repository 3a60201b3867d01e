#include "formats/write/lines/line_writer.h"

#include "formats/base/numbers.h"

#define NO_TIME (UINT64_C(1) << 63)

static NOINLINE void make_prefixes(struct line_layout *layout, const struct span_view *span,
				   struct prefixes *prefixes)
{
	const struct context *context = span->context;

	memset(prefixes, 0, offsetof(struct prefixes, text));
	prefixes->cpu = context->cpu;
	prefixes->pid = context->pid;
	prefixes->tid = context->tid;
	prefixes->comm = context->comm;
	prefixes->second = span->time ? span->time - span->time % NANOSECONDS : NO_TIME;
	layout->make_prefixes(layout, span, prefixes);
}

ALWAYS_INLINE const struct prefixes *prefixes_for(struct line_writer *writer,
						  const struct span_view *span)
{
	const struct context *context = span->context;
	struct prefixes *prefixes =
		&writer->prefixes[(unsigned)(context->cpu < 0 ? context->tid : context->cpu) %
				  KEPT_PREFIXES];
	uint64_t fraction = (span->time ? span->time : NO_TIME) - prefixes->second;

	if (unlikely(fraction >= NANOSECONDS || prefixes->tid != context->tid ||
		     prefixes->comm != context->comm || prefixes->cpu != context->cpu ||
		     prefixes->pid != context->pid))
		make_prefixes(writer->cache.layout, span, prefixes);
	else if (prefixes->fraction && writer->cache.layout->in_microseconds)
		put_microseconds(prefixes->text + prefixes->fraction, (uint32_t)fraction);
	else if (prefixes->fraction)
		put_fraction(prefixes->text + prefixes->fraction, (uint32_t)fraction);
	return prefixes;
}

ALWAYS_INLINE char *copy_part(char *out, const char **part, const size_t vectors)
{
	size_t length = load32((const uint8_t *)*part);
	const char *text = *part + sizeof(uint32_t);

	*part = text + length;
	return copy_over(out, text, length, 0, vectors * VECTOR_SIZE);
}

/*
 * Lines with one prefix, which stays in registers. Stores set the pace, so the end of the prefix
 * shares one with the start of the part.
 */
ALWAYS_INLINE char *copy_plain_lines(char *out, const struct line_cache *cache,
				     const struct prefixes *prefixes, const size_t vectors)
{
	static const vector positions = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
					  11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					  22, 23, 24, 25, 26, 27, 28, 29, 30, 31 };
	const uint32_t *line = cache->chosen.items, *end = line + cache->chosen.count;
	size_t shared = prefixes->starts[1] % VECTOR_SIZE, own = prefixes->starts[1] - shared;
	const char *parts = arena_at(cache->access.arena, 0);
	vector in_prefix = (vector)(positions < (char)shared);
	vector first = *(const vector *)prefixes->text;
	vector second = *(const vector *)(prefixes->text + VECTOR_SIZE);
	vector last = *(const vector *)(prefixes->text + own) & in_prefix;

	for (; line < end; line++) {
		size_t length = shared + load32((const uint8_t *)parts + *line);
		const char *text = parts + *line + sizeof(uint32_t) - shared;
		vector start;

		if (own)
			*(vector *)out = first;
		if (own > VECTOR_SIZE)
			*(vector *)(out + VECTOR_SIZE) = second;
		out += own;
		copy_vector(&start, text);
		*(vector *)out = last | (start & ~in_prefix);
		copy_over(out, text, length, VECTOR_SIZE, vectors * VECTOR_SIZE);
		out += length;
	}
	return out;
}

ALWAYS_INLINE char *copy_mixed_lines(char *out, const struct line_cache *cache,
				     const struct prefixes *prefixes)
{
	vec_foreach (line, &cache->chosen) {
		const char *part = arena_at(cache->access.arena, *line);

		for (const uint16_t *start = prefixes->starts;
		     start < prefixes->starts + prefixes->count; start++)
			out = copy_part(copy_over(out, prefixes->text + start[0],
						  (size_t)start[1] - start[0], 0, VECTOR_SIZE),
					&part, 2);
	}
	return out;
}

/* Lines of different lengths mislead the CPU, unless the fixed copy covers nearly all of them. */
ALWAYS_INLINE char *copy_lines(char *out, const struct line_cache *cache,
			       const struct prefixes *prefixes)
{
	size_t prefix_size = prefixes->starts[1], usual = cache->usual_part_size;

	if (unlikely(prefixes->count > 1 || prefix_size >= (size_t)3 * VECTOR_SIZE))
		return copy_mixed_lines(out, cache, prefixes);
	switch ((prefix_size % VECTOR_SIZE + usual + usual / 5) / VECTOR_SIZE) {
	case 0:
		return copy_plain_lines(out, cache, prefixes, 1);
	case 1:
		return copy_plain_lines(out, cache, prefixes, 2);
	case 2:
		return copy_plain_lines(out, cache, prefixes, 3);
	case 3:
		return copy_plain_lines(out, cache, prefixes, 4);
	case 4:
		return copy_plain_lines(out, cache, prefixes, 5);
	default:
		return copy_plain_lines(out, cache, prefixes, 6);
	}
}

FOR_NEWER_CPUS bool write_lines(struct line_writer *writer, const struct span_view *span,
				byte_buffer *out)
{
	struct line_cache *cache = &writer->cache;
	size_t size;

	if (!line_cache_choose(cache, span->steps, span->context, &size))
		return false;
	if (!cache->chosen.count)
		return true;

	const struct prefixes *prefixes = prefixes_for(writer, span);

	if (!vec_reserve(out, cache->chosen.count * prefixes->starts[prefixes->count] + size +
				      COPY_OVERRUN))
		return false;
	out->count = (size_t)(copy_lines(out->items + out->count, cache, prefixes) - out->items);
	return true;
}

const struct prefixes *line_prefixes(struct line_writer *writer, const struct span_view *span)
{
	return prefixes_for(writer, span);
}
