#include "decoder/pipeline/cut_off.h"

/* A payload that is followed by another AUX record of its ring is from a round that was finished.
 */
static uint64_t end_of_whole_rounds(const struct capture *capture)
{
	uint64_t end = 0;

	vec_foreach (ring, &capture->rings)
		vec_foreach (payload, &ring->payloads)
			if (ring->records.count &&
			    payload->file_offset < vec_last(&ring->records)->file_offset)
				end = MAX(end, payload->file_offset);
	return end;
}

uint64_t records_complete_until(const struct capture *capture)
{
	if (!capture->damage.count ||
	    vec_last(&capture->damage)->cause != AUXFLOW_CAUSE_CUT_SHORT || !capture->rings.count ||
	    capture->rings.items[0].cpu == AUXFLOW_UNKNOWN)
		return UINT64_MAX;

	uint64_t end = end_of_whole_rounds(capture), moment = 0;

	vec_foreach (ring, &capture->rings)
		vec_foreach (record, &ring->records)
			if (record->file_offset < end)
				moment = MAX(moment, record->moment);
	return moment;
}

static int compare_moments(const void *left, const void *right)
{
	const struct fragment *a = left, *b = right;

	return a->until != b->until ? COMPARE(a->until, b->until) : COMPARE(a->tid, b->tid);
}

bool list_doubtful_arrivals(const struct capture *capture, const struct history *history,
			    struct track *track)
{
	uint64_t horizon = records_complete_until(capture);

	if (horizon == UINT64_MAX)
		return true;

	const struct damage *cut = vec_last(&capture->damage);

	for (size_t cpu = 0; cpu < history->cpus.count; cpu++) {
		struct slice_range slices = history_slices(history, (int32_t)cpu, horizon);

		for (const struct slice *slice = slices.first; slice < slices.end; slice++) {
			struct fragment loss = { .from = slice->begin - 1,
						 .until = slice->begin - 1,
						 .file_offset = cut->file_offset,
						 .cpu = AUXFLOW_UNKNOWN,
						 .tid = slice->tid,
						 .is_loss = true,
						 .is_dated = true,
						 .origin = GAP_RECORDED,
						 .cause = cut->cause };

			if (slice->begin > horizon &&
			    (slice->tid == AUXFLOW_UNKNOWN ||
			     history_has_code(history, slice->tid)) &&
			    !vec_push(&track->fragments, loss))
				return false;
		}
	}
	vec_sort(&track->fragments, compare_moments);
	return true;
}
