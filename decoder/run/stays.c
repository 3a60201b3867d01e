#include "decoder/run/stays.h"

static void tighten(struct surveyed_stream *stream)
{
	struct burst *bursts = stream->bursts.items;

	for (size_t i = 1; i < stream->bursts.count; i++)
		bursts[i].earliest = MAX(bursts[i].earliest, bursts[i - 1].earliest);
	for (size_t i = stream->bursts.count; i-- > 1;) {
		bursts[i - 1].latest = MIN(bursts[i - 1].latest, bursts[i].latest);
		if (bursts[i].time > bursts[i - 1].time)
			bursts[i - 1].latest = MIN(bursts[i - 1].latest, bursts[i].time);
	}
}

static bool add_slices(const struct history *history, const struct surveyed_stream *stream,
		       uint32_t index, stay_list *stays)
{
	struct slice_range slices = history_any_slices(history, stream->stream->cpu, 0);

	for (const struct slice *slice = slices.first; stream->bursts.count && slice < slices.end;
	     slice++) {
		const struct thread *thread =
			slice->tid == AUXFLOW_UNKNOWN ? NULL : history_thread(history, slice->tid);
		struct stay stay = { .slice = *slice,
				     .stream = index,
				     .before = NO_INDEX,
				     .thread = (uint32_t)(thread ? (size_t)(thread -
									    history->threads.items)
								 : history->threads.count) };

		if ((slice->tid == AUXFLOW_UNKNOWN || history_has_code(history, slice->tid)) &&
		    !vec_push(stays, stay))
			return false;
	}
	return true;
}

DEFINE_ORDER(compare_arrivals, struct stay, BY(slice.entered) ?: BY(slice.end) ?: BY(stream))

DEFINE_ORDER(compare_ends, struct stay, BY(slice.end) ?: BY(slice.entered) ?: BY(stream))

/* @latest has room for the last stay of each stream, and then of each thread. */
static void join(stay_list *stays, uint32_t *latest, size_t streams)
{
	uint32_t kept = 0;

	vec_sort(stays, compare_arrivals);
	vec_foreach (stay, stays) {
		uint32_t *on_cpu = &latest[stay->stream],
			 *of_thread = &latest[streams + stay->thread];
		struct stay *before = *of_thread == NO_INDEX ? NULL : &stays->items[*of_thread];

		if (before && *on_cpu == *of_thread) {
			before->slice.end = stay->slice.end;
			before->slice.blocked = stay->slice.blocked;
			before->is_joined = true;
			continue;
		}
		/* Without switch records, this is all that tells when the one before had ended. */
		if (before)
			before->slice.end = MIN(before->slice.end, stay->slice.entered);
		stay->visit = before && before->stream == stay->stream ? before->visit : kept;
		*on_cpu = *of_thread = kept;
		stays->items[kept++] = *stay;
	}
	stays->count = kept;
}

static void link_stays(stay_list *stays, const struct surveyed_stream *streams, uint32_t *later,
		       size_t count)
{
	vec_sort(stays, compare_ends);
	for (uint32_t i = (uint32_t)stays->count; i--;) {
		struct stay *stay = &stays->items[i];
		const struct surveyed_stream *stream = &streams[stay->stream];

		stay->next = later[stay->stream];
		stay->is_last = later[count + stay->thread] == NO_INDEX;
		if (!stay->is_last)
			stays->items[later[count + stay->thread]].before = i;
		later[stay->stream] = later[count + stay->thread] = i;
		stay->least_end = stay->most_end = (uint32_t)stream->bursts.count;
		stay->most_filled = stay->most_end;
		if (stay->next == NO_INDEX)
			continue;
		stay->least_end = (uint32_t)vec_count_at_most(
			&stream->bursts, latest, stays->items[stay->next].slice.entered - 1);
		stay->most_end =
			(uint32_t)MAX(stay->least_end, vec_count_at_most(&stream->bursts, earliest,
									 stay->slice.end));
		stay->most_filled = stay->most_end;
		stays->items[stay->next].least_first = stay->least_end;
	}
}

bool list_stays(const struct history *history, struct surveyed_stream *streams, size_t count,
		stay_list *stays)
{
	size_t size = (count + history->threads.count + 1) * sizeof(uint32_t);
	uint32_t *indexes = malloc(size);
	bool listed = indexes;

	for (uint32_t i = 0; listed && i < count; i++) {
		tighten(&streams[i]);
		listed = add_slices(history, &streams[i], i, stays);
	}
	if (listed) {
		join(stays, memset(indexes, 0xff, size), count);
		link_stays(stays, streams, memset(indexes, 0xff, size), count);
	}
	free(indexes);
	return listed;
}
