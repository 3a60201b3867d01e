#include "decoder/split/cutter.h"

#include "decoder/input/frames.h"

void cutter_describe(struct cutter *cutter, uint64_t moment, int32_t cpu, int32_t tid)
{
	const struct ring *ring = cutter->ring;
	bool one_thread = ring->tid != AUXFLOW_UNKNOWN;

	/* A shared sink is drained by its last user, and holds the trace of all of them. */
	if (one_thread || cutter->driver->has_frames)
		tid = ring->tid;
	cutter->like = (struct fragment){ .from = cutter->like.from,
					  .until = MAX(moment, cutter->like.until),
					  .cpu = ring->cpu == AUXFLOW_UNKNOWN ? cpu : ring->cpu,
					  .tid = tid,
					  .one_thread = one_thread,
					  .is_snapshot = cutter->capture->snapshot_mode };
}

static bool add(struct cutter *cutter, struct fragment fragment)
{
	cutter->broken = fragment.is_loss && (cutter->broken || fragment.starts_sequence);
	return vec_push(cutter->out, (struct ring_fragment){ fragment, cutter->driver });
}

bool cutter_add_loss(struct cutter *cutter, enum auxflow_cause cause, uint64_t file_offset,
		     bool breaks)
{
	return add(cutter, loss_like(&cutter->like, cause, file_offset, breaks));
}

bool cutter_add_missing(struct cutter *cutter, enum auxflow_cause cause, uint64_t size,
			uint64_t file_offset)
{
	size_t next = cutter->next_extent;

	if (cause == AUXFLOW_CAUSE_NO_PAYLOAD && next == cutter->split->extents.count &&
	    capture_is_cut_short(cutter->capture))
		cause = AUXFLOW_CAUSE_CUT_SHORT;
	if (cause != AUXFLOW_CAUSE_OVERWRITTEN)
		cutter->split->unreadable[cause] += size;
	return cutter_add_loss(cutter, cause, file_offset, true);
}

const struct extent *cutter_extent_from(struct cutter *cutter, uint64_t offset)
{
	for (; cutter->next_extent < cutter->split->extents.count; cutter->next_extent++) {
		const struct extent *extent = &cutter->split->extents.items[cutter->next_extent];

		if (extent->ring_offset + extent->size > offset)
			return extent;
	}
	return NULL;
}

bool cutter_add_data(struct cutter *cutter, uint64_t *begin, uint64_t end)
{
	const struct extent *first = &cutter->split->extents.items[cutter->next_extent],
			    *last = first;
	struct fragment data = cutter->like;

	while (last != vec_last(&cutter->split->extents) && last->ring_offset + last->size < end &&
	       last[1].ring_offset == last->ring_offset + last->size)
		last++;
	data.extent = (uint32_t)cutter->next_extent;
	data.extent_count = (uint32_t)(last - first) + 1;
	data.skip = *begin - first->ring_offset;
	data.size = MIN(end, last->ring_offset + last->size) - *begin;
	data.file_offset = first->file_offset + data.skip;
	data.reference = last->payload->reference;
	data.starts_sequence = cutter->broken || !cutter->driver->continues;
	data.is_snapshot |= first->payload->in_sample;
	cutter->split->formats |= 1U << cutter->driver->format;
	*begin += data.size;
	return add(cutter, data);
}

bool cutter_add_range(struct cutter *cutter, uint64_t begin, uint64_t end, enum auxflow_cause cause,
		      uint64_t file_offset)
{
	for (uint64_t at = begin; at < end;) {
		const struct extent *extent = cutter_extent_from(cutter, at);
		uint64_t resume = extent ? MAX(extent->ring_offset, at) : end;

		if (resume == at) {
			if (!cutter_add_data(cutter, &at, end))
				return false;
			continue;
		}
		if (cutter->driver->has_frames)
			resume += (begin - resume) % FRAME_SIZE; /* frames count from the start */
		resume = MIN(resume, end);
		if (!cutter_add_missing(cutter, cause, resume - at, file_offset))
			return false;
		at = resume;
	}
	return !ends_inside_frame(cutter->driver, end - begin) || cutter->broken ||
	       cutter_add_loss(cutter, AUXFLOW_CAUSE_CUT_SHORT, file_offset, true);
}

bool cutter_add_flagged(struct cutter *cutter, const struct aux_record *record, unsigned sides)
{
	struct losses losses = flagged_losses(cutter->driver, record, sides, &cutter->like);

	for (unsigned i = 0; i < losses.count; i++)
		if (!add(cutter, losses.items[i]))
			return false;
	return true;
}

bool cutter_add_lost_records(struct cutter *cutter, uint64_t moment)
{
	for (; cutter->next_lost < cutter->lost->count; cutter->next_lost++) {
		const struct sideband *lost = cutter->lost->items[cutter->next_lost];

		if (lost->moment > moment)
			break;
		if (!cutter_add_loss(cutter, AUXFLOW_CAUSE_LOST_RECORDS, lost->lost.file_offset,
				     false))
			return false;
		/* In a shared sink it may stand for a fragment between those of other rings. */
		if (cutter->driver->has_frames && !cutter->like.one_thread)
			vec_last(cutter->out)->fragment.until =
				MAX(lost->moment, cutter->like.from);
	}
	return true;
}

bool cutter_add_damage(struct cutter *cutter, uint64_t file_offset)
{
	for (; cutter->next_damage < cutter->capture->damage.count; cutter->next_damage++) {
		const struct damage *damage = &cutter->capture->damage.items[cutter->next_damage];
		bool is_end = damage->cause == AUXFLOW_CAUSE_CUT_SHORT;

		if (file_offset != UINT64_MAX && (is_end || damage->file_offset > file_offset))
			break;
		if (!cutter_add_loss(cutter, damage->cause, damage->file_offset, is_end))
			return false;
	}
	return true;
}
