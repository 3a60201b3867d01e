#include "decoder/flow/stitch.h"

static void carry_over(const struct stitcher *stitcher, struct instant *instant)
{
	if (!instant->time)
		instant->time = stitcher->last.time;
	instant->order = MAX(instant->order, stitcher->last.order);
}

/* A unit does not know the time until its trace restates it, nor how far estimates ran ahead. */
static void carry_into(struct stitcher *stitcher, struct batch *batch)
{
	vec_foreach (span, &batch->spans) {
		if (span->at.order >= stitcher->last.order &&
		    (span->at.time || !stitcher->last.time))
			break;
		if (stitcher->last.time - span->at.time < OVERSHOOT_NANOSECONDS)
			span->at.time = stitcher->last.time;
		carry_over(stitcher, &span->at);
	}
	if (batch->spans.count)
		stitcher->last = vec_last(&batch->spans)->at;
}

static bool close_gap(struct stitcher *stitcher, struct instant end, struct batch *before)
{
	return !stitcher->gaps.is_open || gap_keeper_close(&stitcher->gaps, end, before);
}

static bool open_gap(struct stitcher *stitcher, struct gap gap, struct batch *before)
{
	carry_over(stitcher, &gap.start);
	if (gap_keeper_absorb(&stitcher->gaps, &gap))
		return true;
	if (!close_gap(stitcher, gap.start, before))
		return false;
	stitcher->gaps.open = gap;
	stitcher->gaps.is_open = true;
	return true;
}

bool stitch(struct stitcher *stitcher, struct batch *batch, struct batch *before)
{
	if (!batch) {
		const struct gap *open = &stitcher->gaps.open;

		if (stitcher->gaps.is_open && !stitcher->has_flow && open->origin == GAP_IMPLIED &&
		    history_never_traced(stitcher->gaps.history, open->cpu))
			stitcher->gaps.is_open = false;

		bool closed = close_gap(stitcher, (struct instant){ 0, UINT64_MAX }, before);

		carry_into(stitcher, before);
		stitcher->last.time = 0;
		return closed;
	}
	if (batch->has_leading_gap && !open_gap(stitcher, batch->leading_gap, before))
		return false;
	carry_over(stitcher, &batch->first);
	if (batch->has_flow && !close_gap(stitcher, batch->first, before))
		return false;
	/* A unit that is all gap can only lengthen the open one, or end it. */
	if (batch->has_trailing_gap && !batch->has_flow &&
	    !open_gap(stitcher, batch->trailing_gap, before))
		return false;
	carry_into(stitcher, before);
	carry_into(stitcher, batch);
	if (!batch->has_flow)
		return true;
	carry_over(stitcher, &batch->last);
	stitcher->last = batch->last;
	stitcher->has_flow = true;
	return !batch->has_trailing_gap || open_gap(stitcher, batch->trailing_gap, before);
}
