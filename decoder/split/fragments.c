#include "decoder/split/fragments.h"

#include "decoder/base/file.h"
#include "decoder/split/extents.h"

/* TRBE skips ring space to align its next fragment, up to a page. */
enum {
	MAX_ALIGNMENT_SKIP = 64 << 10
};

/* ---- Bytes that no AUX record names ---- */

/* Clears @filler if @extent has other bytes between @begin and @end. False with errno set. */
static bool check_filler(const struct driver *driver, const struct extent *extent, uint64_t begin,
			 uint64_t end, bool *filler)
{
	uint8_t bytes[4096];

	begin = MAX(begin, extent->ring_offset);
	end = MIN(end, extent->ring_offset + extent->size);
	for (; *filler && begin < end; begin += sizeof bytes) {
		size_t size = MIN(end - begin, sizeof bytes);

		if (!read_exactly(extent->fd, bytes, size,
				  extent->file_offset + begin - extent->ring_offset))
			return false;
		for (size_t i = 0; i < size; i++)
			*filler &= !bytes[i] || bytes[i] == driver->filler;
	}
	return true;
}

/*
 * The fragments of a shared sink are put in order by their records. Where a LOST record stands for
 * those, it dates the bytes. False if none or several do, or if other rings drained the sink while
 * records were being lost, for then their order is not known.
 */
static bool date_unnamed(struct cutter *cutter)
{
	size_t next = cutter->next_lost, end = next;

	if (!cutter->driver->has_frames || cutter->like.one_thread ||
	    cutter->capture->rings.count == 1)
		return true;
	while (end < cutter->lost->count && cutter->lost->items[end]->moment <= cutter->like.until)
		end++;
	if (end == next)
		return false;

	uint64_t moment = cutter->lost->items[next]->moment;
	const struct outage *outage = outage_at(&cutter->split->outages, moment);

	cutter->like.until = MAX(cutter->like.from, moment);
	return end - next == 1 && !(outage && outage->is_crowded);
}

/* Which threads came to the CPU, from where and with which code, was cut off with its records. */
static bool lacks_arrivals(const struct cutter *cutter)
{
	return cutter->driver->needs_arrivals && cutter->like.until == UINT64_MAX &&
	       outage_at(&cutter->split->outages, UINT64_MAX) && cutter->capture->rings.count > 1;
}

/* They are decoded, but their flags are not known: assume TRUNCATED, which cuts their end. */
static bool add_unnamed(struct cutter *cutter, uint64_t begin, uint64_t end, uint64_t file_offset)
{
	const struct extent *extent = cutter_extent_from(cutter, begin);
	bool filler = cutter->driver->pads && end - begin <= MAX_ALIGNMENT_SKIP;
	bool is_snapshot = cutter->capture->snapshot_mode;

	if (!cutter->out->count)
		begin = extent ? MAX(begin, extent->ring_offset) : end;
	if (begin >= end)
		return true;
	if (extent && extent->ring_offset < end) {
		const struct extent *last = vec_last(&cutter->split->extents);

		file_offset =
			extent->file_offset + MAX(begin, extent->ring_offset) - extent->ring_offset;
		for (; filler && extent <= last && extent->ring_offset < end; extent++)
			if (!check_filler(cutter->driver, extent, begin, end, &filler))
				return false;
	} else {
		filler &= cutter->driver->skips;
	}
	if (filler)
		return true;

	enum auxflow_cause cause =
		is_snapshot ? AUXFLOW_CAUSE_OVERWRITTEN : AUXFLOW_CAUSE_LOST_RECORDS;

	if (!cutter->like.one_thread)
		cutter->like.tid = AUXFLOW_UNKNOWN;
	if (lacks_arrivals(cutter))
		return cutter_add_missing(cutter, AUXFLOW_CAUSE_CUT_SHORT, end - begin,
					  file_offset);
	if (!date_unnamed(cutter))
		return cutter_add_missing(cutter, cause, end - begin, file_offset);
	return cutter_add_range(cutter, begin, end, cause, file_offset) &&
	       cutter_add_missing(cutter, cause, 0, file_offset);
}

/* ---- Rings ---- */

/* A record without bytes need not have the format byte, so it takes that of its neighbours. */
static const struct driver *first_driver(const struct capture *capture, const struct ring *ring)
{
	const struct driver *stated = NULL;

	vec_foreach (record, &ring->records) {
		const struct driver *driver = find_driver(capture->pmu, AUX_FORMAT(record->flags));

		if (driver && record->size)
			return driver;
		if (driver && (!stated || driver->format))
			stated = driver;
	}
	return stated ?: default_driver(capture, false);
}

static bool add_named(struct cutter *cutter, const struct named_range *range)
{
	const struct aux_record *record = range->record;
	const struct driver *driver = find_driver(cutter->capture->pmu, AUX_FORMAT(record->flags));

	if (record->size && driver)
		cutter->driver = driver;
	cutter_describe(cutter, record->moment, record->cpu, record->tid);
	if (!cutter_add_lost_records(cutter, record->moment) ||
	    !cutter_add_damage(cutter, record->file_offset))
		return false;
	const struct outage *outage = outage_at(&cutter->split->outages, record->moment);

	/* A ring whose records are missing may have drained the sink just before. */
	if (cutter->driver->has_frames && outage && record->moment < outage->end &&
	    !cutter_add_loss(cutter, outage->cause, outage->file_offset, true))
		return false;
	if (record->size && !driver) {
		if (!cutter->split->unknown_format)
			cutter->split->unknown_format = record;
		return cutter_add_missing(cutter, AUXFLOW_CAUSE_UNSUPPORTED,
					  range->end - range->begin, record->file_offset);
	}

	const char *flag = unexpected_flag(cutter->driver, record);

	if (flag &&
	    !capture_warn(cutter->capture,
			  "an AUX record has the flag %s, which the %s driver never sets; both its "
			  "ends count as gaps",
			  flag, cutter->driver->name))
		return false;
	return cutter_add_flagged(cutter, record, LOSS_BEFORE) &&
	       cutter_add_flagged(cutter, record, LOSS_INSIDE) &&
	       cutter_add_range(cutter, range->begin, range->end,
				record->flags & AUX_OVERWRITE ? AUXFLOW_CAUSE_OVERWRITTEN
							      : AUXFLOW_CAUSE_NO_PAYLOAD,
				record->file_offset) &&
	       cutter_add_flagged(cutter, record, LOSS_AFTER);
}

static bool cut_by_records(struct cutter *cutter, const range_list *ranges)
{
	size_t first_extent = cutter->next_extent;
	uint64_t at = 0;

	vec_foreach (range, ranges) {
		const struct aux_record *record = range->record;

		cutter_describe(cutter, record->moment, record->cpu, record->tid);
		if ((range->begin > at &&
		     !add_unnamed(cutter, at, range->begin, record->file_offset)) ||
		    !add_named(cutter, range))
			return false;
		at = MAX(at, range->end);
		if (record->size)
			cutter->like.from = cutter->like.until;
	}
	if (first_extent == cutter->split->extents.count)
		return true;

	const struct extent *last = vec_last(&cutter->split->extents);
	uint64_t end = last->ring_offset + last->size;

	if (end > at)
		cutter_describe(cutter, UINT64_MAX, AUXFLOW_UNKNOWN, AUXFLOW_UNKNOWN);
	return end <= at || add_unnamed(cutter, at, end, last->file_offset);
}

/* In these snapshots the records' offsets and sizes mean nothing. Only their flags count. */
static bool cut_by_snapshots(struct cutter *cutter)
{
	const struct ring *ring = cutter->ring;
	size_t next_record = 0;

	for (size_t i = cutter->next_extent, first = i; i < cutter->split->extents.count; i++) {
		const struct extent *extent = &cutter->split->extents.items[i];
		const struct payload *payload = extent->payload;
		uint64_t at = extent->ring_offset;

		cutter_describe(cutter, payload->in_sample ? payload->moment : UINT64_MAX,
				AUXFLOW_UNKNOWN,
				payload->in_sample ? payload->tid : AUXFLOW_UNKNOWN);
		if (i > first && extent[-1].ring_offset + extent[-1].size != at &&
		    !cutter_add_loss(cutter, AUXFLOW_CAUSE_OVERWRITTEN, extent->file_offset, true))
			return false;
		for (; next_record < ring->records.count; next_record++) {
			const struct aux_record *record = &ring->records.items[next_record];

			if (record->file_offset > payload->file_offset &&
			    payload != vec_last(&ring->payloads))
				break;
			if (!cutter_add_flagged(cutter, record, LOSS_INSIDE | LOSS_AFTER))
				return false;
		}
		cutter->next_extent = i;
		if (!cutter_add_damage(cutter, payload->file_offset) ||
		    (extent->size && !cutter_add_data(cutter, &at, at + extent->size)))
			return false;
	}

	/* The thread runs on after the last sample, and nothing takes that trace. */
	const struct payload *last = ring->payloads.count ? vec_last(&ring->payloads) : NULL;

	return !last || !last->in_sample ||
	       cutter_add_loss(cutter, AUXFLOW_CAUSE_OVERWRITTEN, last->file_offset + last->size,
			       true);
}

/*
 * perf trims such a payload to whole records where the ring wraps, so ring offsets are good only to
 * within a record, and only inside one payload. Cuts the next extent by the ranges from @next on.
 */
static bool cut_payload(struct cutter *cutter, const range_list *ranges, size_t *next)
{
	const struct extent *extent = &cutter->split->extents.items[cutter->next_extent];
	const struct payload *payload = extent->payload;
	uint64_t at = extent->ring_offset, end = at + extent->size;

	for (; *next < ranges->count; ++*next) {
		const struct aux_record *record = ranges->items[*next].record;
		uint64_t into =
			ranges->items[*next].end - MIN(ranges->items[*next].end, payload->offset);
		uint64_t until = extent->ring_offset + into - into % cutter->driver->record_size;

		cutter_describe(cutter, record->moment, record->cpu, record->tid);
		if (until > end)
			break;
		if (!cutter_add_lost_records(cutter, record->moment) ||
		    !cutter_add_damage(cutter, record->file_offset) ||
		    (at < until && !cutter_add_data(cutter, &at, until)) ||
		    !cutter_add_flagged(cutter, record, LOSS_AFTER))
			return false;
		cutter->like.from = cutter->like.until;
	}
	if (at < end && *next == ranges->count)
		cutter_describe(cutter, UINT64_MAX, AUXFLOW_UNKNOWN, AUXFLOW_UNKNOWN);
	return at == end || cutter_add_data(cutter, &at, end);
}

static bool cut_by_payloads(struct cutter *cutter, const range_list *ranges)
{
	bool is_snapshot = cutter->capture->snapshot_mode;
	enum auxflow_cause cause =
		is_snapshot ? AUXFLOW_CAUSE_OVERWRITTEN : AUXFLOW_CAUSE_NO_PAYLOAD;
	size_t next = is_snapshot ? ranges->count : 0; /* there the records name no bytes */

	for (size_t first = cutter->next_extent; cutter->next_extent < cutter->split->extents.count;
	     cutter->next_extent++) {
		const struct extent *extent = &cutter->split->extents.items[cutter->next_extent];

		if (cutter->next_extent > first &&
		    (is_snapshot ||
		     extent->payload->offset - extent[-1].payload->offset - extent[-1].size >=
			     cutter->driver->record_size) &&
		    !cutter_add_missing(cutter, cause, 0, extent->file_offset))
			return false;
		if (!cut_payload(cutter, ranges, &next))
			return false;
	}
	return next == ranges->count ||
	       cutter_add_missing(cutter, cause, 0, ranges->items[next].record->file_offset);
}

static bool holds_snapshots(const struct capture *capture, const struct ring *ring)
{
	return capture->snapshot_mode ||
	       (ring->payloads.count && ring->payloads.items[0].in_sample) ||
	       (ring->records.count && ring->records.items[0].flags & AUX_OVERWRITE);
}

bool cut_ring(struct split *split, struct capture *capture, const struct ring *ring,
	      const lost_list *lost, fragment_list *fragments)
{
	struct cutter cutter = { .split = split,
				 .capture = capture,
				 .ring = ring,
				 .lost = lost,
				 .out = fragments,
				 .next_extent = split->extents.count,
				 .driver = first_driver(capture, ring),
				 .broken = true };
	range_list ranges = { 0 };
	bool cut;

	cutter_describe(&cutter, 0, AUXFLOW_UNKNOWN, AUXFLOW_UNKNOWN);
	if (cutter.driver->record_size)
		cut = list_ranges(ring, &ranges) &&
		      add_record_extents(split, capture, cutter.driver, ring) &&
		      cut_by_payloads(&cutter, &ranges);
	else if (cutter.driver->find_overlap && holds_snapshots(capture, ring))
		cut = add_snapshot_extents(split, capture, cutter.driver, ring) &&
		      cut_by_snapshots(&cutter);
	else
		cut = list_ranges(ring, &ranges) &&
		      add_extents(split, capture, cutter.driver, ring, &ranges) &&
		      cut_by_records(&cutter, &ranges);
	vec_free(&ranges);
	return cut && cutter_add_lost_records(&cutter, UINT64_MAX) &&
	       cutter_add_damage(&cutter, UINT64_MAX);
}
