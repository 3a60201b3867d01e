#include "decoder/split/split.h"

#include "decoder/input/frame_cache.h"
#include "decoder/split/fragments.h"
#include "decoder/split/notes.h"

#include <errno.h>

/* What a track holds the trace of. */
struct track_origin {
	const struct driver *driver;
	int32_t cpu;
	uint32_t sink;
	bool any_sink;
	const struct etm_setup *etm; /* for raw trace */
};

struct splitter {
	struct split *split;
	struct capture *capture;
	VEC(struct track_origin) origins; /* one for each track */
	struct index_map track_index, etm_by_cpu, raw_cpus;
	uint32_t number;
};

/* ---- Tracks ---- */

static const struct etm_setup *find_etm(const struct splitter *splitter, const struct ring *ring,
					int32_t cpu)
{
	const struct capture *capture = splitter->capture;
	uint32_t index = index_map_get(&splitter->etm_by_cpu, (uint32_t)cpu);

	if (ring->has_sink) {
		vec_foreach (etm, &capture->etms)
			if (etm->sink == ring->sink && (etm->cpu == cpu || cpu == AUXFLOW_UNKNOWN))
				return etm;
		return NULL;
	}
	if (index != NO_INDEX)
		return &capture->etms.items[index];
	/* Records of a per-thread ring need not name the CPU. Its sources are then all alike. */
	return cpu == AUXFLOW_UNKNOWN && capture->etms.count ? capture->etms.items : NULL;
}

static struct track_origin origin_of(const struct splitter *splitter, const struct ring *ring,
				     const struct ring_fragment *cut)
{
	struct track_origin origin = { .driver = cut->driver, .cpu = cut->fragment.cpu };

	if (!cut->driver->has_sources) {
		origin.cpu = ring->cpu;
		return origin;
	}
	origin.etm = find_etm(splitter, ring, origin.cpu);
	origin.sink = ring->has_sink ? ring->sink : origin.etm ? origin.etm->sink : 0;
	origin.any_sink = !ring->has_sink && origin.cpu == AUXFLOW_UNKNOWN;
	if (cut->driver->has_frames)
		origin.cpu = AUXFLOW_UNKNOWN;
	else if (splitter->capture->etms.count == 1 && origin.etm)
		origin.cpu = origin.etm->cpu;
	return origin;
}

/* The per-CPU rings of one sink take turns to drain it, so their fragments share a track. */
static struct track *track_for(struct splitter *splitter, const struct ring *ring,
			       const struct track_origin *origin)
{
	struct split *split = splitter->split;
	bool is_shared = origin->driver->has_frames && ring->tid == AUXFLOW_UNKNOWN;
	uint64_t ring_number =
		is_shared ? 0 : (uint64_t)(ring - splitter->capture->rings.items) + 1;
	uint64_t key = ring_number << 40 | (uint64_t)origin->driver->format << 32 |
		       (origin->driver->has_frames ? origin->sink : (uint32_t)origin->cpu);
	uint32_t index = index_map_get(&splitter->track_index, key);

	if (index != NO_INDEX)
		return &split->tracks.items[index];
	if (!index_map_put(&splitter->track_index, key, (uint32_t)split->tracks.count) ||
	    !vec_push(&splitter->origins, *origin) ||
	    !vec_push(&split->tracks, (struct track){ .has_frames = origin->driver->has_frames }))
		return NULL;
	return vec_last(&split->tracks);
}

static bool deal_out(struct splitter *splitter, const struct ring *ring, fragment_list *fragments)
{
	vec_foreach (cut, fragments) {
		struct track_origin origin = origin_of(splitter, ring, cut);
		struct track *track = track_for(splitter, ring, &origin);

		cut->fragment.number = splitter->number++;
		if (!track || !vec_push(&track->fragments, cut->fragment))
			return false;
		if (cut->driver->has_sources && !cut->driver->has_frames && cut->fragment.size &&
		    !ring->has_sink && ring->cpu != AUXFLOW_UNKNOWN &&
		    !index_map_put(&splitter->raw_cpus, (uint32_t)ring->cpu, 0))
			return false;
	}
	return true;
}

static bool is_lost_on(const struct sideband *lost, const struct ring *ring)
{
	return ring->cpu != AUXFLOW_UNKNOWN
		       ? lost->cpu == ring->cpu || lost->cpu == AUXFLOW_UNKNOWN
		       : lost->tid == ring->tid || lost->tid == AUXFLOW_UNKNOWN;
}

static bool split_rings(struct splitter *splitter)
{
	struct capture *capture = splitter->capture;
	fragment_list fragments = { 0 };
	lost_list all_lost = { 0 }, lost = { 0 };
	bool made = true;

	for (uint32_t i = 0; i < capture->etms.count; i++)
		made = made && index_map_put(&splitter->etm_by_cpu,
					     (uint32_t)capture->etms.items[i].cpu, i);
	vec_foreach (record, &capture->sideband)
		made = made && (record->type != SIDEBAND_LOST || vec_push(&all_lost, record));
	vec_foreach (ring, &capture->rings) {
		fragments.count = lost.count = 0;
		vec_foreach (record, &all_lost)
			made = made && (!is_lost_on(*record, ring) || vec_push(&lost, *record));
		vec_foreach (record, &ring->records)
			for (unsigned bit = 0; bit < ARRAY_COUNT(splitter->split->flagged); bit++)
				splitter->split->flagged[bit] += record->flags >> bit & 1;
		made = made && cut_ring(splitter->split, capture, ring, &lost, &fragments) &&
		       deal_out(splitter, ring, &fragments);
	}
	vec_free(&fragments);
	vec_free(&all_lost);
	vec_free(&lost);
	return made;
}

/* A track without bytes stands for the CPUs whose records the file lacks. */
static bool add_track_of_outages(struct splitter *splitter, const struct history *history)
{
	const struct capture *capture = splitter->capture;
	struct track_origin origin = { .driver = default_driver(capture, true),
				       .cpu = AUXFLOW_UNKNOWN,
				       .etm = capture->etms.items };
	struct track track = { 0 };
	bool made = list_moves_in_outages(&splitter->split->outages, history, &track);

	vec_foreach (fragment, &track.fragments)
		fragment->number = splitter->number++;
	if (made && track.fragments.count && vec_push(&splitter->origins, origin) &&
	    vec_push(&splitter->split->tracks, track))
		return true;
	made = made && !track.fragments.count;
	vec_free(&track.fragments);
	return made;
}

/* ---- Blocks ---- */

DEFINE_ORDER(compare_fragments, struct fragment, BY(until) ?: BY(number))

DEFINE_ORDER(compare_fragment_pointers, struct fragment *, compare_fragments(*a, *b))

static bool cut_blocks(struct track *track)
{
	for (uint32_t i = 0; i < track->fragments.count; i++) {
		uint64_t size = track->fragments.items[i].size, offset = 0;

		do {
			struct block block = { offset, i,
					       (uint32_t)MIN(size - offset, BLOCK_SIZE) };

			if (!vec_push(&track->blocks, block))
				return false;
			offset += block.size;
		} while (offset < size);
	}
	if (track->has_frames)
		track->summaries = calloc(track->blocks.count + 1, sizeof *track->summaries);
	return !track->has_frames || track->summaries;
}

/* What the stages after this one rely on. */
__attribute__((unused)) static bool is_sound(const struct track *track)
{
	vec_foreach (fragment, &track->fragments)
		if (fragment->is_loss ? fragment->size : fragment->size && !fragment->extent_count)
			return false;
	return track->fragments.items[0].starts_sequence &&
	       track->blocks.count >= track->fragments.count;
}

static bool finish_track(struct splitter *splitter, struct track *track)
{
	if (track->has_frames)
		vec_sort(&track->fragments, compare_fragments);
	join_losses(track);
	track->extents = splitter->split->extents.items;
	track->fragments.items[0].starts_sequence = true;

	/* An empty last fragment is the place for the notes that follow all trace. */
	const struct fragment *last = vec_last(&track->fragments);
	struct fragment end = { .from = last->from,
				.until = UINT64_MAX,
				.file_offset = last->file_offset + last->size,
				.number = splitter->number++,
				.cpu = last->cpu,
				.tid = last->tid,
				.one_thread = last->one_thread,
				.is_snapshot = splitter->capture->snapshot_mode,
				.starts_sequence = true };

	bool made = vec_push(&track->fragments, end) && cut_blocks(track);

	assert(!made || is_sound(track));
	return made;
}

static bool number_bytes(struct split *split)
{
	VEC(struct fragment *) all = { 0 };
	uint64_t order = 1;
	bool listed = true;

	vec_foreach (track, &split->tracks)
		vec_foreach (fragment, &track->fragments)
			listed = listed && vec_push(&all, fragment);
	vec_sort(&all, compare_fragment_pointers);
	vec_foreach (fragment, &all) {
		(*fragment)->order = order;
		order += (*fragment)->size + 1;
	}
	vec_free(&all);
	return listed;
}

/* ---- Streams ---- */

static enum stream_kind kind_of(const struct etm_setup *etm)
{
	if (!etm)
		return STREAM_UNKNOWN_IDS;
	if (etm->protocol == PROTOCOL_NO_INSTRUCTIONS)
		return STREAM_NO_INSTRUCTIONS;
	return etm->protocol == PROTOCOL_ETM4 || etm->protocol == PROTOCOL_ETE ? STREAM_ETM4
									       : STREAM_ETM3;
}

static bool add_sink_streams(struct splitter *splitter, struct track *track,
			     const struct track_origin *origin)
{
	struct split *split = splitter->split;
	struct stream others = { STREAM_UNKNOWN_IDS, track, { { 0 } }, AUXFLOW_UNKNOWN, NULL };
	struct stream nameless = {
		STREAM_BEFORE_FIRST_ID, track, { { 0 } }, AUXFLOW_UNKNOWN, NULL
	};
	struct id_set taken = { { 1 } }; /* id 0 is padding */
	unsigned sources = 0, flow_sources = 0;

	vec_foreach (etm, &splitter->capture->etms) {
		struct stream stream = { kind_of(etm), track, { { 0 } }, etm->cpu, etm };

		if (etm->sink != origin->sink && !origin->any_sink)
			continue;
		sources++;
		flow_sources += stream_has_flow(&stream);
		if (stream.kind == STREAM_NO_INSTRUCTIONS && !etm->trace_id)
			others.kind = STREAM_NO_INSTRUCTIONS; /* so any other id may be its */
		if (etm->trace_id >= FIRST_RESERVED_ID || id_set_has(&taken, etm->trace_id) ||
		    index_map_get(&splitter->raw_cpus, (uint32_t)etm->cpu) != NO_INDEX)
			continue;
		id_set_add(&taken, etm->trace_id);
		id_set_add(&stream.ids, etm->trace_id);
		if (!vec_push(&split->streams, stream))
			return false;
	}
	/* A buffer that has wrapped need not name its id again if it never changes. */
	track->first_id = sources == 1 && next_id(&taken, 1) != ID_COUNT &&
					  !splitter->capture->has_unlisted_sources
				  ? (uint8_t)next_id(&taken, 1)
				  : ID_NOT_YET_KNOWN;
	/* Stray ids hide no flow in a sink that no CPU feeds. */
	if (sources && !flow_sources)
		others.kind = STREAM_NO_INSTRUCTIONS;
	for (unsigned id = 0; id < ID_NOT_YET_KNOWN; id++)
		if (id_has_data(id) && !id_set_has(&taken, id))
			id_set_add(&others.ids, id);
	id_set_add(&nameless.ids, ID_NOT_YET_KNOWN);
	return vec_push(&split->streams, others) && vec_push(&split->streams, nameless);
}

static bool add_streams(struct splitter *splitter, struct track *track,
			const struct track_origin *origin)
{
	struct stream stream = { .kind = origin->driver->has_sources ? kind_of(origin->etm)
								     : origin->driver->kind,
				 .track = track,
				 .cpu = origin->cpu,
				 .etm = origin->etm };

	size_t first = splitter->split->streams.count;

	if (!(track->has_frames ? add_sink_streams(splitter, track, origin)
				: vec_push(&splitter->split->streams, stream)))
		return false;
	for (size_t i = first; i < splitter->split->streams.count; i++)
		track->flow_streams += stream_has_flow(&splitter->split->streams.items[i]);
	return true;
}

static void find_clocks(struct split *split, const struct capture *capture)
{
	split->has_time = split->driver->has_sources || capture->pt.tsc || capture->spe_timestamps;
	split->timestamps = capture->time_conversion;
	vec_foreach (stream, &split->streams) {
		if (stream->etm && stream_has_flow(stream)) {
			split->has_time &= etm_has_timestamps(stream->etm);
			split->timestamps.valid &= stream->etm->timestamps_convert;
		}
	}
	split->common_clock =
		split->has_time && split->timestamps.valid && capture->sideband_on_trace_clock;
}

bool split_init(struct split *split, struct capture *capture, const struct history *history,
		struct auxflow_error *error)
{
	struct splitter splitter = { .split = split, .capture = capture };

	split->driver = find_driver(capture->pmu, 0);
	if (!split->driver)
		return true;

	bool made = list_outages(capture, history, &split->outages) && split_rings(&splitter) &&
		    add_track_of_outages(&splitter, history);

	for (size_t i = 0; made && i < split->tracks.count; i++)
		made = finish_track(&splitter, &split->tracks.items[i]) &&
		       add_streams(&splitter, &split->tracks.items[i], &splitter.origins.items[i]);
	find_clocks(split, capture);
	made = made && number_bytes(split) && list_notes(split, capture, history);

	int cause = errno;

	vec_free(&splitter.origins);
	index_map_free(&splitter.track_index);
	index_map_free(&splitter.etm_by_cpu);
	index_map_free(&splitter.raw_cpus);
	return made || fail_reading_trace(error, capture, cause);
}

void split_deinit(struct split *split)
{
	vec_foreach (track, &split->tracks) {
		vec_free(&track->fragments);
		vec_free(&track->blocks);
		vec_free(&track->notes);
		free(track->summaries);
	}
	vec_free(&split->outages);
	vec_free(&split->extents);
	vec_free(&split->tracks);
	vec_free(&split->streams);
	vec_free(&split->notes);
}
