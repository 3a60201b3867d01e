#include "decoder/split/extents.h"

#include "decoder/base/file.h"

enum {
	MAX_PADDING = 7
};

/* No ring gets this far, and sums of such offsets cannot wrap. */
#define MAX_RING_OFFSET (UINT64_C(1) << 60)
#define MAX_FRAGMENT_SIZE (UINT64_C(1) << 36)

DEFINE_ORDER(compare_ranges, struct named_range, BY(begin) ?: BY(record))

bool list_ranges(const struct ring *ring, range_list *ranges)
{
	if (!vec_reserve(ranges, ring->records.count))
		return false;
	vec_foreach (record, &ring->records) {
		uint64_t offset = MIN(record->offset, MAX_RING_OFFSET);
		uint64_t size = MIN(record->size, MAX_FRAGMENT_SIZE);

		/* In an overwriting ring the offset is that of the end. */
		ranges->items[ranges->count++] =
			record->flags & AUX_OVERWRITE
				? (struct named_range){ offset - MIN(offset, size), offset, record }
				: (struct named_range){ offset, offset + size, record };
	}
	vec_sort(ranges, compare_ranges);

	uint64_t next_begin = UINT64_MAX, last_end = 0;

	for (size_t i = ranges->count; i--;) {
		struct named_range *range = &ranges->items[i];

		range->end = MIN(range->end, next_begin);
		if (range->record->size)
			next_begin = range->begin;
	}
	/* A record without bytes cannot stand inside another's. */
	vec_foreach (range, ranges) {
		if (!range->record->size)
			range->begin = range->end = MAX(range->begin, last_end);
		last_end = range->end;
	}
	return true;
}

static struct extent extent_of(const struct capture *capture, const struct payload *payload)
{
	return (struct extent){ .fd = capture->files.items[payload->file].fd,
				.file_offset = payload->file_offset,
				.size = payload->size,
				.ring_offset = MIN(payload->offset, MAX_RING_OFFSET),
				.payload = payload };
}

/* Nothing says where it ends, and padding would complete a cut packet with zeros. */
static bool drop_trailing_zeros(struct extent *extent)
{
	uint8_t tail[MAX_PADDING];
	size_t count = MIN(extent->size, sizeof tail);

	if (!read_exactly(extent->fd, tail, count, extent->file_offset + extent->size - count))
		return false;
	while (count && !tail[--count])
		extent->size--;
	return true;
}

static bool drop_padding(struct extent *extent, const struct extent *next, const range_list *ranges,
			 bool zeros_are_trace)
{
	uint64_t end = extent->ring_offset + extent->size;
	size_t ended = vec_count_at_most(ranges, end, end);
	uint64_t named_end = ended ? ranges->items[ended - 1].end : 0;

	if (next && next->ring_offset <= end)
		extent->size = next->ring_offset - extent->ring_offset;
	else if (named_end > extent->ring_offset && end - named_end <= MAX_PADDING)
		extent->size = named_end - extent->ring_offset;
	else if (zeros_are_trace && !extent->payload->cut_short)
		return drop_trailing_zeros(extent);
	return true;
}

DEFINE_ORDER(compare_extents, struct extent, BY(ring_offset) ?: BY(size) ?: BY(payload))

bool add_extents(struct split *split, const struct capture *capture, const struct driver *driver,
		 const struct ring *ring, const range_list *ranges)
{
	size_t count = ring->payloads.count;

	if (!count || !vec_reserve(&split->extents, count))
		return !count;

	struct extent *sorted = split->extents.items + split->extents.count;

	for (size_t i = 0; i < count; i++)
		sorted[i] = extent_of(capture, &ring->payloads.items[i]);
	qsort(sorted, count, sizeof *sorted, compare_extents);
	for (size_t i = 0; i < count; i++) {
		struct extent extent = sorted[i];

		if (!drop_padding(&extent, i + 1 < count ? &sorted[i + 1] : NULL, ranges,
				  driver->zeros_are_trace))
			return false;
		if (sorted[i].size - extent.size > MAX_PADDING)
			split->repeated += sorted[i].size - extent.size;
		if (extent.size)
			split->extents.items[split->extents.count++] = extent;
	}
	return true;
}

bool add_record_extents(struct split *split, const struct capture *capture,
			const struct driver *driver, const struct ring *ring)
{
	struct extent older = { 0 };
	uint64_t offset = 0;

	vec_foreach (payload, &ring->payloads) {
		struct extent extent = extent_of(capture, payload);
		uint64_t overlap = 0;

		extent.size -= extent.size % driver->record_size;
		if (capture->snapshot_mode && older.size &&
		    !driver->find_overlap(&older, &extent, &overlap))
			return false;
		if (extent.size)
			older = extent;
		/* The first record after a gap only says where flow resumes, so keep one. */
		if (overlap && overlap < extent.size)
			overlap -= driver->record_size;
		extent.file_offset += overlap;
		extent.size -= overlap;
		split->repeated += overlap;
		extent.ring_offset = offset;
		offset += extent.size;
		if (extent.size && !vec_push(&split->extents, extent))
			return false;
	}
	return true;
}

/* Before a ring first wraps, perf writes only what is new, and the offsets do follow on. */
static bool follows_directly(const struct extent *older, const struct extent *newer,
			     uint64_t *padding)
{
	*padding = older->payload->offset + older->size - newer->payload->offset;
	return !newer->payload->in_sample && newer->payload->offset && *padding <= MAX_PADDING;
}

bool add_snapshot_extents(struct split *split, const struct capture *capture,
			  const struct driver *driver, const struct ring *ring)
{
	struct extent older = { 0 }; /* whole, as the file has it */

	if (!vec_reserve(&split->extents, ring->payloads.count))
		return false;
	vec_foreach (payload, &ring->payloads) {
		struct extent whole = extent_of(capture, payload), fresh = whole;
		struct extent *last = older.size ? vec_last(&split->extents) : NULL;
		uint64_t overlap = 0, handed_on = 0;

		if (!whole.size)
			continue;

		bool continues = last && follows_directly(&older, &whole, &handed_on);

		if (last && !continues && !driver->find_overlap(&older, &whole, &overlap))
			return false;
		if (overlap >= whole.size) {
			split->repeated += whole.size;
			continue;
		}
		if (overlap) {
			/* The older one may end in padding. The newer one has those bytes as they
			 * were. */
			handed_on = MIN(MAX_PADDING, last->size);
			fresh.file_offset += overlap - handed_on;
			fresh.size -= overlap - handed_on;
			split->repeated += overlap - handed_on;
		}
		if (continues || overlap)
			last->size -= MIN(handed_on, last->size);
		else if (last && !drop_trailing_zeros(last))
			return false;
		fresh.ring_offset =
			last ? last->ring_offset + last->size + !(continues || overlap) : 0;
		split->extents.items[split->extents.count++] = fresh;
		older = whole;
	}
	return !older.size || drop_trailing_zeros(vec_last(&split->extents));
}
