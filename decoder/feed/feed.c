#include "decoder/feed/feed.h"

enum {
	BATCH_STEPS = 1024
};

/* All of a feed is one thread's. */
static const struct fragment any_bytes = { .one_thread = true };

bool feed_init(struct feed *feed, const struct history *history, struct sink *sink)
{
	struct live_output *output = &feed->output;

	output->sink = sink;
	output->setup.flow = (struct flow_setup){
		.capture = history->capture,
		.history = history,
		.options = &feed->no_filters,
		.detail = sink ? sink->detail : DETAIL_COUNTS,
		.takes_paths = sink,
		.x86 = feed->driver->x86,
		.has_time = !feed->driver->has_sources || etm_has_timestamps(&feed->etm),
		.order = ORDER_BY_TIME, /* nothing is merged, and this order costs the least */
		.batch_steps = BATCH_STEPS
	};
	feed->frame_id = ID_NOT_YET_KNOWN;
	if (feed->driver->has_frames && (!vec_reserve(&feed->frames, BLOCK_SIZE) ||
					 !(feed->unpacked = malloc(sizeof *feed->unpacked))))
		return false;
	output->worker = worker_for(&output->setup.flow, USE_FEW_EDGES);
	return output->worker && (!sink || (output->renderer = sink->create_renderer(sink)));
}

void feed_deinit(struct feed *feed)
{
	for (size_t i = 0; i < ARRAY_COUNT(feed->streams); i++)
		live_stream_destroy(feed->streams[i]);
	if (feed->output.renderer)
		feed->output.sink->destroy_renderer(feed->output.renderer);
	worker_destroy(feed->output.worker);
	vec_free(&feed->output.rendered);
	vec_free(&feed->frames);
	free(feed->unpacked);
}

/* ---- Streams ---- */

static bool is_empty(const struct id_set *set)
{
	return next_id(set, 0) == ID_COUNT;
}

static bool activate(struct feed *feed, unsigned id, struct auxflow_error *error)
{
	struct stream like = { .kind = feed->driver->kind,
			       .cpu = id ? (int32_t)id : AUXFLOW_UNKNOWN };

	if (id_set_has(&feed->active, id))
		return true;
	if (feed->driver->has_sources) {
		if (!id && !is_empty(&feed->named_ids))
			like.kind = STREAM_UNKNOWN_IDS;
		like.etm = &feed->etm;
	}
	if (!feed->streams[id] && !(feed->streams[id] = live_stream_create(&feed->output, &like)))
		return fail_memory(error);
	id_set_add(&feed->active, id);
	return !feed->loss.is_loss || live_stream_lose(feed->streams[id], &feed->loss, error);
}

static bool lose(struct feed *feed, struct fragment loss, struct auxflow_error *error)
{
	if (!feed->driver->has_frames && !activate(feed, 0, error))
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

/* ---- Frames ---- */

static bool deal_out(struct feed *feed, struct auxflow_error *error)
{
	uint8_t bytes[BLOCK_SIZE];

	for_each_id (id, &feed->unpacked->ids) {
		bool is_source = id < FIRST_RESERVED_ID &&
				 (is_empty(&feed->named_ids) || id_set_has(&feed->named_ids, id));
		unsigned taker = is_source ? id : 0;
		struct id_set one = { { 0 } };

		feed->has_nameless_bytes |= id == ID_NOT_YET_KNOWN;
		if (!id_has_data(id) || id == ID_NOT_YET_KNOWN)
			continue;
		id_set_add(&one, id);
		if (!activate(feed, taker, error) ||
		    !live_stream_add(feed->streams[taker], bytes,
				     unpacked_copy(feed->unpacked, &one, bytes), error))
			return false;
	}
	return true;
}

/* As in a file, what comes before the first id is the only source's, if no second one has shown. */
static void unpack_from(struct feed *feed, size_t offset)
{
	const uint8_t *frames = feed->frames.items + offset;
	size_t size = feed->frames.count - offset;
	uint8_t only = 0;

	frames_unpack(feed->unpacked, frames, size, feed->frame_id);
	for (unsigned id = 1; id < FIRST_RESERVED_ID; id++) {
		if (id_set_has(&feed->unpacked->ids, id))
			id_set_add(&feed->seen_ids, id);
		if (id_set_has(&feed->seen_ids, id) || id_set_has(&feed->named_ids, id))
			only = only ? ID_NOT_YET_KNOWN : (uint8_t)id;
	}
	if (only && id_set_has(&feed->unpacked->ids, ID_NOT_YET_KNOWN))
		frames_unpack(feed->unpacked, frames, size, only);
	feed->frame_id = feed->unpacked->last_id;
}

static bool unpack_frames(struct feed *feed, struct auxflow_error *error)
{
	const struct fragment barrier = { .cause = AUXFLOW_CAUSE_OVERFLOW,
					  .origin = GAP_IMPLIED,
					  .starts_sequence = true };

	for (size_t done = 0; done < feed->frames.count; done += feed->unpacked->size) {
		unpack_from(feed, done);
		if (!deal_out(feed, error) ||
		    (feed->unpacked->at_barrier && !lose(feed, barrier, error)))
			return false;
	}
	feed->frames.count = 0;
	return true;
}

/* ---- Records ---- */

static bool lose_as_flagged(struct feed *feed, enum loss_side side, struct auxflow_error *error)
{
	struct losses losses = flagged_losses(feed->driver, &feed->record, side, &any_bytes);

	for (unsigned i = 0; i < losses.count; i++)
		if (!lose(feed, losses.items[i], error))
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
	bool ends_in_frame = ends_inside_frame(feed->driver, feed->frames.count);

	if ((!feed->record.size && !begin_record(feed, error)) || !unpack_frames(feed, error) ||
	    (ends_in_frame &&
	     !lose(feed, loss_like(&any_bytes, AUXFLOW_CAUSE_CUT_SHORT, 0, true), error)) ||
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
	if (!feed->driver->has_frames)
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
	/* A record without bytes need not have the format byte. */
	if (AUX_FORMAT(flags) && find_driver(feed->driver->pmu, AUX_FORMAT(flags)) != feed->driver)
		return fail(
			error, AUXFLOW_ERROR_OPTION,
			"an AUX record has the format byte 0x%02x, which is not that of %s; set "
			"`raw` to the kind of trace that the sink writes",
			AUX_FORMAT(flags), feed->driver->name);
	if (!end_record(feed, !feed->driver->continues, error) ||
	    (flags & AUX_OVERWRITE && feed->has_bytes &&
	     !lose(feed, loss_like(&any_bytes, AUXFLOW_CAUSE_OVERWRITTEN, 0, true), error)))
		return false;
	feed->record.flags = flags;
	return true;
}

bool feed_drain(struct feed *feed, struct auxflow_error *error)
{
	if (!end_record(feed, true, error))
		return false;
	worker_flush_tlb(feed->output.worker);
	return true;
}

bool feed_end(struct feed *feed, struct auxflow_error *error)
{
	/* A loss is told even if no source was left to have it. */
	if (!end_record(feed, true, error) ||
	    (feed->has_nameless_bytes && is_empty(&feed->active) &&
	     !lose(feed, loss_like(&any_bytes, AUXFLOW_CAUSE_NO_SYNC, 0, true), error)) ||
	    (feed->loss.is_loss && is_empty(&feed->active) && !activate(feed, 0, error)))
		return false;
	for_each_id (id, &feed->active)
		if (!live_stream_end(feed->streams[id], error))
			return false;
	feed->active = feed->seen_ids = (struct id_set){ { 0 } };
	feed->loss.is_loss = feed->has_bytes = feed->has_nameless_bytes = false;
	feed->output.worker->backend_memory = 0;
	return true;
}
