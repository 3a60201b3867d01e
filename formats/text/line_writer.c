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
ALWAYS_INLINE char *copy_over(char *out, const char *text, size_t length, const size_t at_least)
{
	size_t done = 0;

	for (; done < at_least; done += COPY_STRIDE)
		*(stride *)(out + done) = *(const stride *)(text + done);
	for (; unlikely(done < length); done += COPY_STRIDE)
		*(stride *)(out + done) = *(const stride *)(text + done);
	return out + length;
}

ALWAYS_INLINE char *copy_part(char *out, const char **part, const size_t strides)
{
	size_t length = load32((const uint8_t *)*part);
	const char *text = *part + sizeof(uint32_t);

	*part = text + length;
	return copy_over(out, text, length, strides * COPY_STRIDE);
}

/* Lines with one prefix, which stays in registers. */
ALWAYS_INLINE char *copy_plain_lines(char *out, const struct line_cache *cache,
				     const struct prefixes *prefixes, const bool has_long_prefix,
				     const size_t part_strides)
{
	const uint32_t *line = cache->chosen.items, *end = line + cache->chosen.count;
	const char *parts = cache->parts.items;
	stride prefix = *(const stride *)prefixes->text;
	stride prefix_rest = *(const stride *)(prefixes->text + COPY_STRIDE);

	for (size_t prefix_size = prefixes->starts[1]; line < end; line++) {
		const char *part = parts + *line;

		*(stride *)out = prefix;
		if (has_long_prefix)
			*(stride *)(out + COPY_STRIDE) = prefix_rest;
		out = copy_part(out + prefix_size, &part, part_strides);
	}
	return out;
}

ALWAYS_INLINE char *copy_mixed_lines(char *out, const struct line_cache *cache,
				     const struct prefixes *prefixes)
{
	vec_foreach (line, &cache->chosen) {
		const char *part = cache->parts.items + *line;

		for (const uint16_t *start = prefixes->starts;
		     start < prefixes->starts + prefixes->count; start++)
			out = copy_part(copy_over(out, prefixes->text + start[0],
						  (size_t)start[1] - start[0], COPY_STRIDE),
					&part, 2);
	}
	return out;
}

/* Lines of different lengths mislead the CPU, unless the fixed copy covers nearly all of them. */
ALWAYS_INLINE char *copy_lines(char *out, const struct line_cache *cache,
			       const struct prefixes *prefixes)
{
	size_t prefix_size = prefixes->starts[1], usual = cache->usual_part_size;

	if (unlikely(prefixes->count > 1 || prefix_size > (size_t)2 * COPY_STRIDE))
		return copy_mixed_lines(out, cache, prefixes);
	if (prefix_size <= COPY_STRIDE && usual <= (size_t)2 * COPY_STRIDE)
		return copy_plain_lines(out, cache, prefixes, false, 2);
	if (usual <= (size_t)3 * COPY_STRIDE)
		return copy_plain_lines(out, cache, prefixes, true, 3);
	if (usual <= (size_t)4 * COPY_STRIDE)
		return copy_plain_lines(out, cache, prefixes, true, 4);
	return copy_plain_lines(out, cache, prefixes, true, 5);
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
