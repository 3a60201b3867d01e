#include "decoder/run/precedents.h"

enum {
	LEAST_PRECEDENTS = 8, /* and as many again for each that speaks against them */
};

/* How often a key was seen in each of two ways. */
struct tally_entry {
	uint64_t times[2];
};

struct tally {
	VEC(struct tally_entry) counts;
	struct index_map index;
};

static bool tally_add(struct tally *tally, uint64_t key, bool way)
{
	struct tally_entry *seen =
		vec_find_or_add(&tally->counts, &tally->index, key, (struct tally_entry){ 0 });

	return seen && ++seen->times[way];
}

static uint64_t tally_get(const struct tally *tally, uint64_t key, bool way)
{
	const struct tally_entry *seen = vec_find(&tally->counts, &tally->index, key);

	return seen ? seen->times[way] : 0;
}

static void tally_free(struct tally *tally)
{
	vec_free(&tally->counts);
	index_map_free(&tally->index);
}

bool compare_addresses(struct surveyed_stream *streams, size_t count)
{
	enum {
		LEFT,
		RESUMED
	};
	struct tally tally = { 0 };
	bool counted = true;

	for (size_t i = 0; i < count; i++)
		vec_foreach (burst, &streams[i].bursts)
			counted = counted && tally_add(&tally, burst->exit.address, LEFT) &&
				  tally_add(&tally, burst->resume, RESUMED);
	for (size_t i = 0; i < count; i++) {
		vec_foreach (burst, &streams[i].bursts) {
			uint64_t left = tally_get(&tally, burst->resume, LEFT);

			burst->is_fresh = !left;
			burst->may_start_thread =
				left && left < tally_get(&tally, burst->resume, RESUMED);
		}
	}
	tally_free(&tally);
	return counted;
}

static uint64_t path_of(const struct burst *burst)
{
	return hash_mix(burst->resume) ^ burst->instructions;
}

static bool count_paths(struct tally *tally, const struct surveyed_stream *stream,
			const struct stay *before, const struct stay *stay)
{
	bool counted = true;

	for (uint32_t i = before->most_end; counted && i < stay->least_end; i++) {
		const struct burst *burst = &stream->bursts.items[i];
		bool may_be_first = i == before->most_end;

		if (may_be_first ? before->least_end == i : !stay->is_joined)
			counted = tally_add(tally, path_of(burst), may_be_first) &&
				  tally_add(tally, burst->follows_sync, may_be_first);
	}
	const struct burst *last =
		stay->least_end == stay->most_end && stay->least_end > before->most_end
			? &stream->bursts.items[stay->least_end - 1]
			: NULL;

	return counted && (!last || last->exit.type != EDGE_SYSCALL ||
			   tally_add(tally, last->exit.address, stay->slice.blocked));
}

static bool is_usual(const struct tally *tally, uint64_t key, bool way)
{
	return tally_get(tally, key, way) >= LEAST_PRECEDENTS * (tally_get(tally, key, !way) + 1);
}

static enum usual_place usual_place(const struct tally *tally, uint64_t key)
{
	return is_usual(tally, key, true)    ? USUALLY_AFTER_SWITCH
	       : is_usual(tally, key, false) ? USUALLY_WITHIN_SLICE
					     : USUALLY_UNKNOWN;
}

static enum usual_place place_by_precedent(const struct tally *tally, const struct burst *burst)
{
	/* Bursts without a sync point are mostly within a slice in any case. */
	bool syncs_mark_switches =
		usual_place(tally, true) == USUALLY_AFTER_SWITCH && !tally_get(tally, false, true);

	if (syncs_mark_switches)
		return burst->follows_sync ? USUALLY_AFTER_SWITCH : USUALLY_WITHIN_SLICE;
	return usual_place(tally, path_of(burst));
}

bool compare_paths(struct surveyed_stream *streams, size_t count, const stay_list *stays)
{
	struct tally tally = { 0 };
	bool counted = true;

	vec_foreach (stay, stays)
		counted = counted &&
			  (stay->next == NO_INDEX || count_paths(&tally, &streams[stay->stream],
								 stay, &stays->items[stay->next]));
	for (size_t i = 0; i < count; i++) {
		vec_foreach (burst, &streams[i].bursts) {
			burst->usually = place_by_precedent(&tally, burst);
			burst->usually_blocks = burst->exit.type == EDGE_SYSCALL &&
						is_usual(&tally, burst->exit.address, true);
		}
	}
	tally_free(&tally);
	return counted;
}
