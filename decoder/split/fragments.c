#include "decoder/split/fragments.h"

#include "decoder/backends/bts/record.h"
#include "decoder/base/file.h"
#include "decoder/split/extents.h"

/* TRBE skips ring space to align its next fragment, up to a page. */
enum {
	MAX_ALIGNMENT_SKIP = 64 << 10
};

/* ---- Bytes that no AUX record names ---- */

/* Clears @filler if @extent has other bytes between @begin and @end. False with errno set. */
static bool check_filler(const struct extent *extent, uint64_t begin, uint64_t end, bool *filler)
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
			*filler &= !bytes[i] || bytes[i] == TRBE_FILLER;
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

	if (cutter->driver != DRIVER_ETR || cutter->like.one_thread ||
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
	return (cutter->driver == DRIVER_TRBE || cutter->driver == DRIVER_INTEL_PT) &&
	       cutter->like.until == UINT64_MAX && outage_at(&cutter->split->outages, UINT64_MAX) &&
	       cutter->capture->rings.count > 1;
}

/* They are decoded, but their flags are not known: assume the worst, which is TRUNCATED. */
static bool add_unnamed(struct cutter *cutter, uint64_t begin, uint64_t end, uint64_t file_offset)
{
	const struct extent *extent = cutter_extent_from(cutter, begin);
	bool filler = cutter->driver != DRIVER_INTEL_PT && end - begin <= MAX_ALIGNMENT_SKIP;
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
			if (!check_filler(extent, begin, end, &filler))
				return false;
	} else {
		filler &= cutter->driver == DRIVER_TRBE || cutter->driver == DRIVER_SPE;
	}
	if (filler)
		return true;

	enum auxflow_cause cause =
		is_snapshot ? AUXFLOW_CAUSE_OVERWRITTEN : AUXFLOW_CAUSE_LOST_RECORDS;
	struct verdict verdict =
		dispatch_flags(cutter->driver, &(struct aux_record){ .flags = AUX_TRUNCATED });

	if (!cutter->like.one_thread)
		cutter->like.tid = AUXFLOW_UNKNOWN;
	if (lacks_arrivals(cutter))
		return cutter_add_missing(cutter, AUXFLOW_CAUSE_CUT_SHORT, end - begin,
					  file_offset);
	if (!date_unnamed(cutter))
		return cutter_add_missing(cutter, cause, end - begin, file_offset);
	return (!verdict.losses[0].at[LOSS_BEFORE] ||
		cutter_add_missing(cutter, cause, 0, file_offset)) &&
	       cutter_add_range(cutter, begin, end, cause, file_offset) &&
	       (!verdict.losses[0].at[LOSS_AFTER] ||
		cutter_add_missing(cutter, cause, 0, file_offset));
}

/* ---- Rings ---- */

/* A record without bytes need not have the format byte, so it takes that of its neighbours. */
static void choose_first_driver(struct cutter *cutter)
{
	const struct capture *capture = cutter->capture;
	enum driver stated = DRIVER_UNKNOWN;

	vec_foreach (record, &cutter->ring->records) {
		enum driver driver = dispatch_driver(capture->pmu, AUX_FORMAT(record->flags));

		if (driver != DRIVER_UNKNOWN && (record->size || stated != DRIVER_TRBE))
			stated = driver;
		if (driver != DRIVER_UNKNOWN && record->size)
			break;
	}
	if (stated == DRIVER_UNKNOWN) {
		bool is_ete =
			capture->etms.count && capture->etms.items[0].protocol == PROTOCOL_ETE;

		stated = dispatch_driver(capture->pmu, is_ete ? AUX_FORMAT_RAW : 0);
	}
	cutter->driver = stated;
}

static bool add_named(struct cutter *cutter, const struct named_range *range)
{
	const struct aux_record *record = range->record;
	enum driver driver = dispatch_driver(cutter->capture->pmu, AUX_FORMAT(record->flags));

	if (record->size && driver != DRIVER_UNKNOWN)
		cutter->driver = driver;
	cutter_describe(cutter, record->moment, record->cpu, record->tid);
	if (!cutter_add_lost_records(cutter, record->moment) ||
	    !cutter_add_damage(cutter, record->file_offset))
		return false;
	const struct outage *outage = outage_at(&cutter->split->outages, record->moment);

	/* A ring whose records are missing may have drained the sink just before. */
	if (cutter->driver == DRIVER_ETR && outage && record->moment < outage->end &&
	    !cutter_add_loss(cutter, outage->cause, outage->file_offset, true))
		return false;
	if (record->size && driver == DRIVER_UNKNOWN) {
		if (!cutter->split->unknown_format)
			cutter->split->unknown_format = record;
		return cutter_add_missing(cutter, AUXFLOW_CAUSE_UNSUPPORTED,
					  range->end - range->begin, record->file_offset);
	}

	struct verdict verdict = dispatch_flags(cutter->driver, record);

	if (verdict.unexpected_flag &&
	    !capture_warn(cutter->capture,
			  "an AUX record has the flag %s, which the %s driver never sets; both its "
			  "ends count as gaps",
			  verdict.unexpected_flag, driver_name(cutter->driver)))
		return false;
	return cutter_add_flagged(cutter, record, &verdict, LOSS_BEFORE) &&
	       cutter_add_flagged(cutter, record, &verdict, LOSS_INSIDE) &&
	       cutter_add_range(cutter, range->begin, range->end,
				record->flags & AUX_OVERWRITE ? AUXFLOW_CAUSE_OVERWRITTEN
							      : AUXFLOW_CAUSE_NO_PAYLOAD,
				record->file_offset) &&
	       cutter_add_flagged(cutter, record, &verdict, LOSS_AFTER);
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

/* In a PT snapshot the records' offsets and sizes mean nothing. Only their flags count. */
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
			struct verdict verdict = dispatch_flags(cutter->driver, record);

			if (record->file_offset > payload->file_offset &&
			    payload != vec_last(&ring->payloads))
				break;
			for (unsigned flag = 0; flag < LOSS_FLAGS; flag++)
				verdict.losses[flag].at[LOSS_INSIDE] |=
					verdict.losses[flag].at[LOSS_AFTER];
			if (!cutter_add_flagged(cutter, record, &verdict, LOSS_INSIDE))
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
 * perf trims a BTS payload to whole records where the ring wraps, so ring offsets are good only to
 * within a record, and only inside one payload. Cuts the next extent by the ranges from @next on.
 */
static bool cut_bts_payload(struct cutter *cutter, const range_list *ranges, size_t *next)
{
	const struct extent *extent = &cutter->split->extents.items[cutter->next_extent];
	const struct payload *payload = extent->payload;
	uint64_t at = extent->ring_offset, end = at + extent->size;

	for (; *next < ranges->count; ++*next) {
		const struct aux_record *record = ranges->items[*next].record;
		uint64_t into =
			ranges->items[*next].end - MIN(ranges->items[*next].end, payload->offset);
		uint64_t until = extent->ring_offset + into - into % BTS_RECORD_SIZE;
		struct verdict verdict = dispatch_flags(cutter->driver, record);

		cutter_describe(cutter, record->moment, record->cpu, record->tid);
		if (until > end)
			break;
		if (!cutter_add_lost_records(cutter, record->moment) ||
		    !cutter_add_damage(cutter, record->file_offset) ||
		    (at < until && !cutter_add_data(cutter, &at, until)) ||
		    !cutter_add_flagged(cutter, record, &verdict, LOSS_AFTER))
			return false;
		cutter->like.from = cutter->like.until;
	}
	if (at < end && *next == ranges->count)
		cutter_describe(cutter, UINT64_MAX, AUXFLOW_UNKNOWN, AUXFLOW_UNKNOWN);
	return at == end || cutter_add_data(cutter, &at, end);
}

static bool cut_bts(struct cutter *cutter, const range_list *ranges)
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
			     BTS_RECORD_SIZE) &&
		    !cutter_add_missing(cutter, cause, 0, extent->file_offset))
			return false;
		if (!cut_bts_payload(cutter, ranges, &next))
			return false;
	}
	return next == ranges->count ||
	       cutter_add_missing(cutter, cause, 0, ranges->items[next].record->file_offset);
}

static bool holds_snapshots(const struct capture *capture, const struct ring *ring)
{
	return capture->pmu == PMU_INTEL_PT &&
	       (capture->snapshot_mode ||
		(ring->payloads.count && ring->payloads.items[0].in_sample) ||
		(ring->records.count && ring->records.items[0].flags & AUX_OVERWRITE));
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
				 .broken = true };
	range_list ranges = { 0 };
	bool cut;

	choose_first_driver(&cutter);
	cutter_describe(&cutter, 0, AUXFLOW_UNKNOWN, AUXFLOW_UNKNOWN);
	if (holds_snapshots(capture, ring))
		cut = add_snapshot_extents(split, capture, ring) && cut_by_snapshots(&cutter);
	else if (cutter.driver == DRIVER_BTS)
		cut = list_ranges(ring, &ranges) && add_bts_extents(split, capture, ring) &&
		      cut_bts(&cutter, &ranges);
	else
		cut = list_ranges(ring, &ranges) && add_extents(split, capture, ring, &ranges) &&
		      cut_by_records(&cutter, &ranges);
	vec_free(&ranges);
	return cut && cutter_add_lost_records(&cutter, UINT64_MAX) &&
	       cutter_add_damage(&cutter, UINT64_MAX);
}
