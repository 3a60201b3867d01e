#include "decoder/feed/feed.h"

enum {
	BATCH_STEPS = 1024,
	ETM_CONFIG_TIMESTAMPS = 1 << 11
};

bool feed_init(struct feed *feed, const struct history *history, struct sink *sink)
{
	struct live_crew *crew = &feed->crew;
	struct tally *tally = &crew->worker.bench.tally;

	crew->sink = sink;
	crew->setup.flow = (struct flow_setup){
		.capture = history->capture,
		.history = history,
		.options = &feed->no_filters,
		.detail = sink ? sink->detail : DETAIL_COUNTS,
		.takes_paths = sink && sink->takes_paths,
		.has_time = feed->driver == DRIVER_INTEL_PT ||
			    feed->etm.configr & ETM_CONFIG_TIMESTAMPS,
		.merged_by_time = true, /* nothing is merged, and this order costs the least */
		.batch_steps = BATCH_STEPS
	};
	feed->frame_id = ID_NOT_YET_KNOWN;
	if (feed->driver == DRIVER_ETR && (!vec_reserve(&feed->frames, BLOCK_SIZE) ||
					   !(feed->unpacked = malloc(sizeof *feed->unpacked))))
		return false;
	if (!worker_init(&crew->worker, &crew->setup.flow))
		return false;
	if (sink)
		return (crew->renderer = sink->create_renderer(sink));
	return tally_list_executions(tally) && pair_counts_init(&tally->targets);
}

void feed_deinit(struct feed *feed)
{
	for (size_t i = 0; i < ARRAY_COUNT(feed->streams); i++)
		live_stream_destroy(feed->streams[i]);
	if (feed->crew.renderer)
		feed->crew.sink->destroy_renderer(feed->crew.renderer);
	worker_deinit(&feed->crew.worker);
	vec_free(&feed->crew.rendered);
	vec_free(&feed->frames);
	free(feed->unpacked);
}

/* ---- Streams ---- */

/* The lowest id of @set from @id on, or ID_COUNT. */
static unsigned next_id(const struct id_set *set, unsigned id)
{
	for (; id < ID_COUNT; id = (id | 63) + 1)
		if (set->words[id / 64] >> id % 64)
			return id + (unsigned)__builtin_ctzll(set->words[id / 64] >> id % 64);
	return ID_COUNT;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `id` is a name to declare */
#define for_each_id(id, set) for (unsigned id = 0; (id = next_id(set, id)) < ID_COUNT; id++)

static bool is_empty(const struct id_set *set)
{
	return next_id(set, 0) == ID_COUNT;
}

static bool activate(struct feed *feed, unsigned id, struct auxflow_error *error)
{
	struct stream like = { .kind = STREAM_PT, .cpu = id ? (int32_t)id : AUXFLOW_UNKNOWN };

	if (id_set_has(&feed->active, id))
		return true;
	if (feed->driver != DRIVER_INTEL_PT) {
		like.kind = id || is_empty(&feed->named_ids) ? STREAM_ETM4 : STREAM_UNKNOWN_IDS;
		like.etm = &feed->etm;
	}
	if (!feed->streams[id] && !(feed->streams[id] = live_stream_create(&feed->crew, &like)))
		return fail_memory(error);
	id_set_add(&feed->active, id);
	return !feed->loss.is_loss || live_stream_lose(feed->streams[id], &feed->loss, error);
}

static bool lose(struct feed *feed, struct fragment loss, struct auxflow_error *error)
{
	if (feed->driver != DRIVER_ETR && !activate(feed, 0, error))
		return false;
	for_each_id (id, &feed->named_ids)
		if (!activate(feed, id, error))
			return false;
	loss.is_loss = true;
	if (!feed->loss.is_loss || loss.origin == GAP_RECORDED)
		feed->loss = loss;
	for_each_id (id, &feed->active)
		if (!live_stream_lose(feed->streams[id], &loss, error))
			return false;
	return true;
}

static bool lose_to(struct feed *feed, enum auxflow_cause cause, bool breaks,
		    struct auxflow_error *error)
{
	return lose(feed,
		    (struct fragment){
			    .cause = cause, .origin = GAP_RECORDED, .starts_sequence = breaks },
		    error);
}

/* ---- Frames ---- */

static bool deal_out(struct feed *feed, struct auxflow_error *error)
{
	uint8_t bytes[BLOCK_SIZE];

	for_each_id (id, &feed->unpacked->ids) {
		bool is_source = is_empty(&feed->named_ids) || id_set_has(&feed->named_ids, id);
		unsigned taker = is_source ? id : 0;
		struct id_set one = { { 0 } };

		if (!id || id >= FIRST_RESERVED_ID)
			continue;
		id_set_add(&one, id);
		if (!activate(feed, taker, error) ||
		    !live_stream_add(feed->streams[taker], bytes,
				     unpacked_copy(feed->unpacked, &one, bytes), error))
			return false;
	}
	return true;
}

static bool unpack_frames(struct feed *feed, struct auxflow_error *error)
{
	const struct fragment barrier = { .cause = AUXFLOW_CAUSE_OVERFLOW,
					  .origin = GAP_IMPLIED,
					  .starts_sequence = true };

	for (size_t done = 0; done < feed->frames.count; done += feed->unpacked->size) {
		frames_unpack(feed->unpacked, feed->frames.items + done, feed->frames.count - done,
			      feed->frame_id);
		feed->frame_id = feed->unpacked->last_id;
		if (!deal_out(feed, error) ||
		    (feed->unpacked->at_barrier && !lose(feed, barrier, error)))
			return false;
	}
	feed->frames.count = 0;
	return true;
}

/* ---- Records ---- */

static bool lose_as_flagged(struct feed *feed, enum loss_side place, struct auxflow_error *error)
{
	struct verdict verdict = dispatch_flags(feed->driver, &feed->record);

	for (unsigned i = 0; i < LOSS_FLAGS; i++)
		if (verdict.losses[i].at[place] &&
		    !lose_to(feed, verdict.losses[i].cause, place != LOSS_INSIDE, error))
			return false;
	return true;
}

/* Only once it is known whether it has bytes, which decides what its flags mean. */
static bool begin_record(struct feed *feed, struct auxflow_error *error)
{
	return lose_as_flagged(feed, LOSS_BEFORE, error) &&
	       lose_as_flagged(feed, LOSS_INSIDE, error);
}

static bool end_record(struct feed *feed, bool breaks, struct auxflow_error *error)
{
	bool ends_in_frame = feed->frames.count % FRAME_SIZE;

	if ((!feed->record.size && !begin_record(feed, error)) || !unpack_frames(feed, error) ||
	    (ends_in_frame && !lose_to(feed, AUXFLOW_CAUSE_CUT_SHORT, true, error)) ||
	    !lose_as_flagged(feed, LOSS_AFTER, error))
		return false;
	feed->record = (struct aux_record){ 0 };
	feed->frame_id = ID_NOT_YET_KNOWN;
	for_each_id (id, &feed->active)
		if (breaks && !live_stream_break(feed->streams[id], error))
			return false;
	return true;
}

bool feed_bytes(struct feed *feed, const uint8_t *bytes, size_t size, struct auxflow_error *error)
{
	if (!size)
		return true;
	if (!feed->record.size) {
		feed->record.size = size;
		if (!begin_record(feed, error))
			return false;
	}
	feed->has_bytes = true;
	if (feed->driver != DRIVER_ETR)
		return activate(feed, 0, error) &&
		       live_stream_add(feed->streams[0], bytes, size, error);
	for (size_t part; size; bytes += part, size -= part) {
		part = MIN(size, BLOCK_SIZE - feed->frames.count);
		memcpy(feed->frames.items + feed->frames.count, bytes, part);
		feed->frames.count += part;
		if (feed->frames.count == BLOCK_SIZE && !unpack_frames(feed, error))
			return false;
	}
	return true;
}

bool feed_aux(struct feed *feed, uint64_t flags, struct auxflow_error *error)
{
	enum trace_pmu pmu = feed->crew.setup.flow.capture->pmu;

	/* A record without bytes need not have the format byte. */
	if (AUX_FORMAT(flags) && dispatch_driver(pmu, AUX_FORMAT(flags)) != feed->driver)
		return fail(
			error, AUXFLOW_ERROR_OPTION,
			"an AUX record has the format byte 0x%02x, which is not that of %s; set "
			"`raw` to the kind of trace that the sink writes",
			AUX_FORMAT(flags), driver_name(feed->driver));
	if (!end_record(feed, !driver_continues(feed->driver), error) ||
	    (flags & AUX_OVERWRITE && feed->has_bytes &&
	     !lose_to(feed, AUXFLOW_CAUSE_OVERWRITTEN, true, error)))
		return false;
	feed->record.flags = flags;
	return true;
}

bool feed_drain(struct feed *feed, struct auxflow_error *error)
{
	if (!end_record(feed, true, error))
		return false;
	memset(feed->crew.worker.bench.coarse, 0, sizeof feed->crew.worker.bench.coarse);
	memset(feed->crew.worker.bench.fine, 0, sizeof feed->crew.worker.bench.fine);
	return true;
}

bool feed_end(struct feed *feed, struct auxflow_error *error)
{
	/* A loss is told even if no source was left to have it. */
	if (!end_record(feed, true, error) ||
	    (feed->loss.is_loss && is_empty(&feed->active) && !activate(feed, 0, error)))
		return false;
	for_each_id (id, &feed->active)
		if (!live_stream_end(feed->streams[id], error))
			return false;
	feed->active = (struct id_set){ { 0 } };
	feed->loss.is_loss = feed->has_bytes = false;
	feed->crew.worker.deferral = DEFERRAL_UNKNOWN;
	return true;
}
