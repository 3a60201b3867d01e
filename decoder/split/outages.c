#include "decoder/split/outages.h"

#include "decoder/split/drivers.h"

/* A payload that another AUX record of its ring follows is from a round that was finished. */
static uint64_t end_of_whole_rounds(const struct capture *capture, uint64_t before)
{
	uint64_t end = 0;

	vec_foreach (ring, &capture->rings) {
		uint64_t last_record = 0;

		vec_foreach (record, &ring->records)
			if (record->file_offset < before)
				last_record = MAX(last_record, record->file_offset);
		vec_foreach (payload, &ring->payloads)
			if (payload->file_offset < last_record)
				end = MAX(end, payload->file_offset);
	}
	return end;
}

static bool add_cut(const struct capture *capture, outage_list *outages)
{
	if (!capture_is_cut_short(capture))
		return true;

	/* Rings are read at different times, so a round is complete only as of the one before. */
	uint64_t end = end_of_whole_rounds(capture, end_of_whole_rounds(capture, UINT64_MAX));
	struct outage outage = { .end = UINT64_MAX,
				 .cause = AUXFLOW_CAUSE_CUT_SHORT,
				 .file_offset = vec_last(&capture->damage)->file_offset,
				 .is_crowded = true };

	vec_foreach (ring, &capture->rings)
		vec_foreach (record, &ring->records)
			if (record->file_offset < end)
				outage.begin = MAX(outage.begin, record->moment);
	return vec_push(outages, outage);
}

DEFINE_ORDER(compare_beginnings, struct outage, BY(begin) ?: BY(file_offset))

static void join_overlapping(outage_list *outages)
{
	size_t kept = 0;

	vec_sort(outages, compare_beginnings);
	vec_foreach (outage, outages) {
		struct outage *last = kept ? &outages->items[kept - 1] : NULL;

		if (!last || outage->begin >= last->end) {
			outages->items[kept++] = *outage;
		} else if (outage->end == UINT64_MAX) {
			/* The cut keeps its own cause. */
			last->end = outage->begin;
			last->is_crowded = true;
			outages->items[kept++] = *outage;
		} else {
			last->end = MAX(last->end, outage->end);
			last->is_crowded = true;
		}
	}
	outages->count = kept;
}

const struct outage *outage_at(const outage_list *outages, uint64_t moment)
{
	size_t begun = moment ? vec_count_at_most(outages, begin, moment - 1) : 0;

	return begun && moment <= outages->items[begun - 1].end ? &outages->items[begun - 1] : NULL;
}

bool list_outages(const struct capture *capture, const struct history *history,
		  outage_list *outages)
{
	if (!capture->rings.count || capture->rings.items[0].cpu == AUXFLOW_UNKNOWN)
		return true;
	vec_foreach (loss, &history->losses)
		if (loss->since < loss->record->moment &&
		    !vec_push(outages,
			      (struct outage){ .begin = loss->since,
					       .end = loss->record->moment,
					       .cause = AUXFLOW_CAUSE_LOST_RECORDS,
					       .file_offset = loss->record->lost.file_offset }))
			return false;
	if (!add_cut(capture, outages))
		return false;
	join_overlapping(outages);
	vec_foreach (ring, &capture->rings) {
		vec_foreach (record, &ring->records) {
			const struct outage *outage = outage_at(outages, record->moment);

			if (outage && record->moment < outage->end)
				outages->items[outage - outages->items].is_crowded = true;
		}
	}
	return true;
}

static bool add_loss(struct track *track, const struct outage *outage, int32_t tid, uint64_t moment)
{
	return vec_push(&track->fragments, (struct fragment){ .from = moment,
							      .until = moment,
							      .file_offset = outage->file_offset,
							      .cpu = AUXFLOW_UNKNOWN,
							      .tid = tid,
							      .is_loss = true,
							      .is_dated = true,
							      .origin = GAP_RECORDED,
							      .cause = outage->cause });
}

/*
 * A thread that left its CPU may have gone on where the records were lost. After a cut, the record
 * of its leaving may be missing too, so there its arrival has the gap. Only a shared sink has trace
 * from CPUs whose arrivals are cut off, and needs both.
 */
static bool add_moves_of(const struct slice *slice, const outage_list *outages, bool may_share_sink,
			 struct track *track)
{
	const struct outage *arrival = outage_at(outages, slice->begin);
	const struct outage *departure = outage_at(outages, slice->end);

	return (!arrival || arrival->cause != AUXFLOW_CAUSE_CUT_SHORT ||
		add_loss(track, arrival, slice->tid, slice->begin - 1)) &&
	       (!departure || slice->end == departure->end || slice->end == UINT64_MAX ||
		(departure->cause == AUXFLOW_CAUSE_CUT_SHORT && !may_share_sink) ||
		add_loss(track, departure, slice->tid, slice->end + 1));
}

DEFINE_ORDER(compare_moments, struct fragment, BY(until) ?: BY(tid))

bool list_moves_in_outages(const outage_list *outages, const struct history *history,
			   struct track *track)
{
	const struct driver *driver = find_driver(history->capture->pmu, 0);

	/* Where only the switch records say whose trace it is, every thread may lack some. */
	if (driver->needs_switches && history->has_switches)
		vec_foreach (outage, outages)
			if (outage->cause == AUXFLOW_CAUSE_LOST_RECORDS &&
			    !add_loss(track, outage, AUXFLOW_UNKNOWN, outage->begin + 1))
				return false;
	for (size_t cpu = 0; outages->count && cpu < history->cpus.count; cpu++) {
		struct slice_range slices =
			history_slices(history, (int32_t)cpu, outages->items[0].begin);

		for (const struct slice *slice = slices.first; slice < slices.end; slice++)
			if ((slice->tid == AUXFLOW_UNKNOWN ||
			     history_has_code(history, slice->tid)) &&
			    !add_moves_of(slice, outages, driver->has_frames, track))
				return false;
	}
	vec_sort(&track->fragments, compare_moments);
	return true;
}
