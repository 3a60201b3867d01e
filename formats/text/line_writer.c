#include "formats/text/line_writer.h"

#include "formats/text/numbers.h"

#define NO_TIME (UINT64_C(1) << 63)

static NOINLINE void make_prefixes(struct line_layout *layout, const struct piece *piece,
				   struct prefixes *prefixes)
{
	const struct context *context = piece->context;

	memset(prefixes, 0, offsetof(struct prefixes, text));
	prefixes->cpu = context->cpu;
	prefixes->pid = context->pid;
	prefixes->tid = context->tid;
	prefixes->comm = context->comm;
	prefixes->second = piece->time ? piece->time - piece->time % NANOSECONDS : NO_TIME;
	layout->make_prefixes(layout, piece, prefixes);
}

ALWAYS_INLINE const struct prefixes *prefixes_for(struct line_writer *writer,
						  const struct piece *piece)
{
	const struct context *context = piece->context;
	struct prefixes *prefixes =
		&writer->prefixes[(unsigned)(context->cpu < 0 ? context->tid : context->cpu) %
				  KEPT_PREFIXES];
	uint64_t fraction = (piece->time ? piece->time : NO_TIME) - prefixes->second;

	if (unlikely(fraction >= NANOSECONDS || prefixes->tid != context->tid ||
		     prefixes->comm != context->comm || prefixes->cpu != context->cpu ||
		     prefixes->pid != context->pid))
		make_prefixes(writer->cache.layout, piece, prefixes);
	else if (prefixes->fraction && writer->cache.layout->in_microseconds)
		put_microseconds(prefixes->text + prefixes->fraction, (uint32_t)fraction);
	else if (prefixes->fraction)
		put_fraction(prefixes->text + prefixes->fraction, (uint32_t)fraction);
	return prefixes;
}

/* A fixed size is a few vector moves with no branch, so copy more than is needed. */
ALWAYS_INLINE char *copy_over(char *out, const char *text, size_t length, size_t done,
			      const size_t at_least)
{
#pragma GCC unroll 8
	for (; done < at_least; done += COPY_STRIDE)
		copy_stride(out + done, text + done);
	for (; unlikely(done < length); done += COPY_STRIDE)
		copy_stride(out + done, text + done);
	return out + length;
}

ALWAYS_INLINE char *copy_part(char *out, const char **part, const size_t strides)
{
	size_t length = load32((const uint8_t *)*part);
	const char *text = *part + sizeof(uint32_t);

	*part = text + length;
	return copy_over(out, text, length, 0, strides * COPY_STRIDE);
}

/*
 * Lines with one prefix, which stays in registers. Stores set the pace, so the end of the prefix
 * shares one with the start of the part.
 */
ALWAYS_INLINE char *copy_plain_lines(char *out, const struct line_cache *cache,
				     const struct prefixes *prefixes, const size_t strides)
{
	static const stride positions = { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
					  11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					  22, 23, 24, 25, 26, 27, 28, 29, 30, 31 };
	const uint32_t *line = cache->chosen.items, *end = line + cache->chosen.count;
	size_t shared = prefixes->starts[1] % COPY_STRIDE, own = prefixes->starts[1] - shared;
	const char *parts = shelf_at(cache->hand.shelf, 0);
	stride in_prefix = (stride)(positions < (char)shared);
	stride first = *(const stride *)prefixes->text;
	stride second = *(const stride *)(prefixes->text + COPY_STRIDE);
	stride last = *(const stride *)(prefixes->text + own) & in_prefix;

	for (; line < end; line++) {
		size_t length = shared + load32((const uint8_t *)parts + *line);
		const char *text = parts + *line + sizeof(uint32_t) - shared;
		stride start;

		if (own)
			*(stride *)out = first;
		if (own > COPY_STRIDE)
			*(stride *)(out + COPY_STRIDE) = second;
		out += own;
		copy_stride(&start, text);
		*(stride *)out = last | (start & ~in_prefix);
		copy_over(out, text, length, COPY_STRIDE, strides * COPY_STRIDE);
		out += length;
	}
	return out;
}

ALWAYS_INLINE char *copy_mixed_lines(char *out, const struct line_cache *cache,
				     const struct prefixes *prefixes)
{
	vec_foreach (line, &cache->chosen) {
		const char *part = shelf_at(cache->hand.shelf, *line);

		for (const uint16_t *start = prefixes->starts;
		     start < prefixes->starts + prefixes->count; start++)
			out = copy_part(copy_over(out, prefixes->text + start[0],
						  (size_t)start[1] - start[0], 0, COPY_STRIDE),
					&part, 2);
	}
	return out;
}

/* Lines of different lengths mislead the CPU, unless the fixed copy covers nearly all of them. */
ALWAYS_INLINE char *copy_lines(char *out, const struct line_cache *cache,
			       const struct prefixes *prefixes)
{
	size_t prefix_size = prefixes->starts[1], usual = cache->usual_part_size;

	if (unlikely(prefixes->count > 1 || prefix_size >= (size_t)3 * COPY_STRIDE))
		return copy_mixed_lines(out, cache, prefixes);
	switch ((prefix_size % COPY_STRIDE + usual + usual / 5) / COPY_STRIDE) {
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

FOR_NEWER_CPUS bool write_lines(struct line_writer *writer, const struct piece *piece,
				byte_buffer *out)
{
	const struct prefixes *prefixes = prefixes_for(writer, piece);
	struct line_cache *cache = &writer->cache;
	size_t size;

	if (!line_cache_choose(cache, piece->steps, piece->context, &size) ||
	    !vec_reserve(out, cache->chosen.count * prefixes->starts[prefixes->count] + size +
				      COPY_OVERRUN))
		return false;
	out->count = (size_t)(copy_lines(out->items + out->count, cache, prefixes) - out->items);
	return true;
}

const struct prefixes *line_prefixes(struct line_writer *writer, const struct piece *piece)
{
	return prefixes_for(writer, piece);
}
