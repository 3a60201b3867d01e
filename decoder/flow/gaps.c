#include "decoder/flow/gaps.h"

bool gap_keeper_absorb(struct gap_keeper *keeper, const struct gap *gap)
{
	struct gap *open = &keeper->open;

	if (!keeper->is_open)
		return false;
	if (gap->origin == GAP_IMPLIED) {
		open->any_thread |= gap->any_thread;
		open->skipped_bytes |= gap->skipped_bytes;
		return true;
	}
	if (open->origin == GAP_IMPLIED) {
		struct gap implied = *open;

		*open = *gap;
		open->start = implied.start;
		return gap_keeper_absorb(keeper, &implied);
	}
	return gap->origin == GAP_DECODED && open->origin == GAP_DECODED &&
	       gap->cause == open->cause && gap->tid == open->tid && gap->dso == open->dso;
}

static bool add(const struct gap_keeper *keeper, const struct gap *gap, struct batch *batch)
{
	struct identity identity = history_identity(keeper->history, gap->tid, gap->moment);
	struct context context = {
		.cpu = gap->cpu, .pid = identity.pid, .tid = gap->tid, .comm = identity.comm
	};

	return batch_add_gap(batch, gap, &context);
}

/* Each thread that ran during the loss has its own hole, at its own place in its flow. */
static bool add_for_each_thread(const struct gap_keeper *keeper, struct gap gap,
				struct slice_range slices, struct instant end, struct batch *batch)
{
	uint64_t last_arrival = gap.end_time ? gap.end_time : UINT64_MAX;
	size_t before = batch->gaps.count;
	bool has_own_thread = gap.tid == AUXFLOW_UNKNOWN;
	struct gap part = gap;

	/* After a wrap the source runs on at once. Other losses last until someone makes room. */
	if (gap.cause == AUXFLOW_CAUSE_COLLISION && !gap.skipped_bytes)
		last_arrival = MIN(last_arrival, gap.moment - 1);
	for (const struct slice *slice = slices.first; slice < slices.end; slice++) {
		bool resumes = gap.end_time && slice->end >= gap.end_time;

		if (slice->begin > MAX(last_arrival, gap.start.time))
			break;
		if (slice->tid != AUXFLOW_UNKNOWN && slice->tid != gap.tid &&
		    !keeper->every_thread_traced && !history_has_code(keeper->history, slice->tid))
			continue;
		has_own_thread |= slice->tid == gap.tid || slice->tid == AUXFLOW_UNKNOWN;
		/* A cut may have taken the record of its leaving, and those of who came next. */
		part.tid = slice->end == UINT64_MAX && keeper->history->threads.count > 1 &&
					   capture_is_cut_short(keeper->history->capture)
				   ? AUXFLOW_UNKNOWN
				   : slice->tid;
		part.moment = part.start.time = MAX(gap.start.time, slice->begin);
		part.start.order = MAX(gap.start.order, MIN(part.start.time, end.order - 1));
		part.end_time = resumes || slice->end == UINT64_MAX ? gap.end_time : slice->end;
		if (!add(keeper, &part, batch))
			return false;
		if (resumes)
			break;
	}
	if (batch->gaps.count == before)
		return add(keeper, &gap, batch);
	/* The trace knows of a thread that the switch records lack, so they may lack others. */
	gap.tid = AUXFLOW_UNKNOWN;
	return has_own_thread || add(keeper, &gap, batch);
}

/* A loss on a CPU, which hit whoever ran there. */
static bool add_for_cpu(const struct gap_keeper *keeper, struct gap gap, struct instant end,
			struct batch *batch)
{
	struct slice_range slices =
		history_slices(keeper->history, gap.cpu, gap.start.time ? gap.start.time - 1 : 0);

	if (keeper->common_clock && slices.first && gap.start.time)
		return add_for_each_thread(keeper, gap, slices, end, batch);
	if (keeper->history->threads.count > 1)
		gap.tid = AUXFLOW_UNKNOWN;
	return add(keeper, &gap, batch);
}

bool gap_keeper_close(struct gap_keeper *keeper, struct instant end, struct batch *batch)
{
	struct gap gap = keeper->open;

	keeper->is_open = false;
	gap.end_time = end.time;
	if (!gap.any_thread)
		return add(keeper, &gap, batch);
	if (!add_for_cpu(keeper, gap, end, batch))
		return false;
	if (gap.cause != AUXFLOW_CAUSE_CUT_SHORT || gap.origin != GAP_RECORDED ||
	    end.order != UINT64_MAX || keeper->history->threads.count <= 1)
		return true;
	/* The end of the file also takes the future of threads that were on no CPU just then. */
	gap.tid = AUXFLOW_UNKNOWN;
	gap.start = (struct instant){ 0, ORDER_AT_END };
	return add(keeper, &gap, batch);
}
