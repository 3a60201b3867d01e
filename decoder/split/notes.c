#include "decoder/split/notes.h"

DEFINE_ORDER(compare_notes, struct note, BY(moment) ?: COMPARE((uintptr_t)a->sample, (uintptr_t)b->sample) ?: BY(switch_out))

bool list_notes(struct split *split, const struct capture *capture, const struct history *history)
{
	/* CPU-wide switch records also name every thread that was not traced. */
	vec_foreach (record, &capture->sideband)
		if (record->type == SIDEBAND_SWITCH_OUT && history_has_code(history, record->tid) &&
		    !vec_push(&split->notes, (struct note){ record->moment, record, NULL }))
			return false;
	vec_foreach (sample, &capture->samples)
		if (!vec_push(&split->notes, (struct note){ sample->moment, NULL, sample }))
			return false;
	vec_sort(&split->notes, compare_notes);
	return true;
}

static bool index_streams(const struct split *split, struct index_map *index)
{
	for (uint32_t i = (uint32_t)split->streams.count; i--;) {
		const struct stream *stream = &split->streams.items[i];
		const struct fragment *first = &stream->track->fragments.items[0];
		uint64_t key = first->one_thread ? pair_key(1, first->tid) : (uint32_t)stream->cpu;

		if (stream_has_flow(stream) && !index_map_put(index, key, i))
			return false;
	}
	return true;
}

static bool give_to_tracks(struct split *split, const struct index_map *index)
{
	for (uint32_t i = 0; i < split->notes.count; i++) {
		const struct note *note = &split->notes.items[i];
		int32_t cpu = note->sample ? note->sample->cpu : note->switch_out->cpu;
		int32_t tid = note->sample ? note->sample->tid : note->switch_out->tid;
		uint32_t found = index_map_get(index, pair_key(1, tid));

		if (found == NO_INDEX)
			found = index_map_get(index, (uint32_t)cpu);

		const struct stream *stream = &split->streams.items[found == NO_INDEX ? 0 : found];
		struct track *track = &split->tracks.items[stream->track - split->tracks.items];

		if (!vec_push(&track->notes, (struct track_note){ i, stream }))
			return false;
	}
	return true;
}

static void give_to_fragments(struct track *track, const struct note *notes)
{
	uint32_t next = 0;

	vec_foreach (fragment, &track->fragments) {
		fragment->first_note = next;
		while (next < track->notes.count &&
		       notes[track->notes.items[next].index].moment <= fragment->until)
			next++;
		fragment->end_note = next;
	}
}

bool attach_notes(struct split *split)
{
	struct index_map index = { 0 };

	if (!split->streams.count)
		return true;

	bool placed = index_streams(split, &index) && give_to_tracks(split, &index);

	index_map_free(&index);
	vec_foreach (track, &split->tracks)
		give_to_fragments(track, split->notes.items);
	return placed;
}
