#include "decoder/run/lanes.h"

/* Batches in flight for each thread. Those of a count hold no steps, and are tiny. */
enum {
	ORDERED_BATCHES = 16,
	COUNTED_BATCHES = 64,
	/* For each lane: one to merge, and those that wait in case flow is withdrawn from them. */
	LANE_BATCHES = 3,
};

static uint64_t unit_bytes(const struct plan_lane *planned, size_t index)
{
	const struct unit_range *unit = &planned->units.items[index];
	uint64_t bytes = 0;

	if (!planned->stream || !stream_has_flow(planned->stream))
		return 0;
	for (uint32_t i = unit->first; i < unit->end; i++)
		bytes += planned->stream->track->blocks.items[i].size;
	return bytes / planned->stream->track->flow_streams;
}

/* Where the lane is in the capture, as far as that is known without decoding. */
static uint64_t start_order(const struct lanes *lanes, const struct lane *lane, size_t unit)
{
	const struct stream *stream = lane->plan->stream;

	if (stream && !stream_has_flow(stream) && lanes->merger.keeps_order)
		return ORDER_AT_END;
	if (!stream || (lanes->flow->order != ORDER_BY_BYTES && lanes->merger.keeps_order))
		return 0;
	return block_order(stream->track, lane->plan->units.items[unit].first);
}

static void update_horizon(const struct lanes *lanes, struct lane *lane)
{
	lane->merge.ended = lane->head == lane->plan->units.count;
	if (lane->merge.ended)
		return;

	uint64_t next = start_order(lanes, lane, lane->head);

	if (lane->stitcher.gaps.is_open)
		next = MIN(next, lane->stitcher.gaps.open.start.order);
	lane->merge.horizon = MAX(next, lane->stitcher.last.order);
}

bool lanes_init(struct lanes *lanes, const plan *planned, const struct flow_setup *flow,
		unsigned jobs)
{
	lanes->flow = flow;
	lanes->merger.keeps_order = flow->detail != DETAIL_COUNTS;
	if (!vec_reserve(&lanes->all, planned->count) ||
	    !vec_reserve(&lanes->merger.lanes, planned->count))
		return false;
	vec_foreach (plan_lane, planned) {
		struct lane *lane = &lanes->all.items[lanes->all.count];

		*lane = (struct lane){ .merge.rank = (uint32_t)lanes->all.count++,
				       .plan = plan_lane,
				       .units = calloc(plan_lane->units.count + 1,
						       sizeof *lane->units),
				       .stitcher.gaps = gap_keeper_for(flow) };
		if (!lane->units)
			return false;
		update_horizon(lanes, lane);
		lanes->merger.lanes.items[lanes->merger.lanes.count++] = &lane->merge;
		for (size_t i = 0; i < plan_lane->units.count; i++)
			lanes->bytes_planned += unit_bytes(plan_lane, i);
	}
	lanes->budget = (unsigned)planned->count * LANE_BATCHES +
			jobs * (lanes->merger.keeps_order ? ORDERED_BATCHES : COUNTED_BATCHES);
	return true;
}

static void destroy_list(struct queued_batch *queued)
{
	while (queued) {
		struct queued_batch *next = queued->next;

		batch_deinit(&queued->batch);
		free(queued);
		queued = next;
	}
}

void lanes_deinit(struct lanes *lanes)
{
	vec_foreach (lane, &lanes->all) {
		for (size_t i = lane->head; i < lane->started; i++) {
			unit_destroy(lane->units[i].decoder);
			destroy_list(lane->units[i].first);
		}
		destroy_list(lane->merge.first);
		free(lane->units);
	}
	destroy_list(lanes->spare);
	vec_free(&lanes->all);
	vec_free(&lanes->merger.lanes);
}

/* ---- Batches ---- */

static struct queued_batch *take_batch(struct lanes *lanes, struct lane *lane)
{
	struct queued_batch *queued = lanes->spare ? lanes->spare : calloc(1, sizeof *queued);

	if (!queued)
		return NULL;
	lanes->spare = queued->next;
	batch_clear(&queued->batch);
	queued->next = NULL;
	queued->stream = lane->plan->stream;
	queued->lane = lane->merge.rank;
	lanes->held++;
	lane->held++;
	return queued;
}

static void put_batch(struct lanes *lanes, struct queued_batch *queued)
{
	lanes->held--;
	lanes->all.items[queued->lane].held--;
	queued->next = lanes->spare;
	lanes->spare = queued;
}

void lanes_release(struct lanes *lanes, struct queued_batch *queued)
{
	assert(queued->users);
	if (!--queued->users)
		put_batch(lanes, queued);
}

/* ---- Tasks ---- */

/* The lane's first unit that is neither done nor being worked on. */
static size_t idle_unit(const struct lane *lane)
{
	size_t unit = lane->head;

	while (unit < lane->started && (lane->units[unit].running || lane->units[unit].done))
		unit++;
	return unit;
}

/* In the order of the file where that is known, so that streams share the frames they unpack. */
static bool is_more_urgent(const struct lanes *lanes, const struct task *a, const struct task *b)
{
	uint64_t order_a = start_order(lanes, a->lane, a->unit),
		 order_b = start_order(lanes, b->lane, b->unit);

	if (order_a != order_b)
		return order_a < order_b;
	if (a->lane->held != b->lane->held)
		return a->lane->held < b->lane->held;
	return a->lane->merge.horizon < b->lane->merge.horizon;
}

/* The link to the unit's first batch that is not final. Adds those before it to @count. */
static struct queued_batch **skip_final(struct unit_progress *unit, size_t *count)
{
	struct queued_batch **link = &unit->first;

	for (; *link && (*link)->end_position <= unit->settled; link = &(*link)->next)
		++*count;
	return link;
}

bool lanes_take_task(struct lanes *lanes, struct lane *awaited, struct task *task)
{
	*task = (struct task){ 0 };
	if (awaited && !awaited->merge.ended && !awaited->units[awaited->head].running &&
	    (lanes->merger.keeps_order || lanes->held >= lanes->budget)) {
		*task = (struct task){ .lane = awaited, .unit = awaited->head };
	} else if (lanes->held < lanes->budget) {
		vec_foreach (entry, &lanes->merger.lanes) {
			struct task candidate = { .lane = (struct lane *)*entry };

			candidate.unit = idle_unit(candidate.lane);
			if (candidate.unit < candidate.lane->plan->units.count &&
			    (!task->lane || is_more_urgent(lanes, &candidate, task)))
				*task = candidate;
		}
	}
	if (!task->lane)
		return true;
	task->queued = take_batch(lanes, task->lane);
	task->settled = UINT64_MAX;
	task->final_batches = task->lane->units[task->unit].stitched;
	skip_final(&task->lane->units[task->unit], &task->final_batches);
	task->lane->units[task->unit].running = true;
	task->lane->started = MAX(task->lane->started, task->unit + 1);
	return task->queued;
}

static void let_through(struct lanes *lanes, struct lane *lane, struct queued_batch *queued)
{
	if (!queued->batch.spans.count) {
		put_batch(lanes, queued);
		return;
	}
	assert(queued->batch.spans.items[0].at.order >= lane->merge.horizon ||
	       !lanes->merger.keeps_order);
	queued->first_number = lane->spans;
	lane->spans += queued->batch.spans.count;
	merge_lane_append(&lane->merge, queued);
}

static bool stitch_next(struct lanes *lanes, struct lane *lane, struct queued_batch *queued)
{
	struct queued_batch *before = take_batch(lanes, lane);
	bool stitched =
		before && stitch(&lane->stitcher, queued ? &queued->batch : NULL, &before->batch);

	/* An edge may turn into a gap while a job reads the batch, so the gaps must not move then.
	 */
	stitched = stitched &&
		   (!queued || vec_reserve(&queued->batch.gaps, queued->batch.edges.count));

	if (before)
		let_through(lanes, lane, before);
	if (queued)
		let_through(lanes, lane, queued);
	return stitched;
}

static bool advance_head(struct lanes *lanes, struct lane *lane)
{
	const unit_list *units = &lane->plan->units;

	while (lane->head < lane->started) {
		struct unit_progress *unit = &lane->units[lane->head];

		for (struct queued_batch *queued;
		     (queued = unit->first) && queued->end_position <= unit->settled;) {
			unit->first = queued->next;
			unit->stitched++;
			if (!stitch_next(lanes, lane, queued))
				return false;
		}
		if (!unit->done)
			break;
		lanes->bytes_done += unit_bytes(lane->plan, lane->head++);
		if ((lane->head == units->count ||
		     units->items[lane->head].first != units->items[lane->head - 1].end) &&
		    !stitch_next(lanes, lane, NULL))
			return false;
	}
	update_horizon(lanes, lane);
	return true;
}

static void drop_unsettled(struct lanes *lanes, struct unit_progress *unit)
{
	size_t count = 0;

	for (struct queued_batch **link = skip_final(unit, &count), *queued; (queued = *link);) {
		*link = queued->next;
		put_batch(lanes, queued);
	}
	for (unit->last = unit->first; unit->last && unit->last->next;)
		unit->last = unit->last->next;
}

bool lanes_finish_task(struct lanes *lanes, const struct task *task, bool unit_is_done)
{
	struct unit_progress *unit = &task->lane->units[task->unit];

	assert(unit->running && !unit->done);
	unit->running = false;
	unit->done = unit_is_done;
	task->queued->first_block = task->lane->plan->units.items[task->unit].first;
	if (task->is_redone)
		drop_unsettled(lanes, unit);
	unit->settled = task->settled;
	*(unit->first ? &unit->last->next : &unit->first) = task->queued;
	unit->last = task->queued;
	return advance_head(lanes, task->lane);
}
