#include "decoder/flow/legs.h"

static bool can_record(struct tracker *tracker)
{
	/* Without a stack a byte of trace makes two groups at most, so that loop needs no check. */
	enum {
		MOST_PATHS = 4 * SPAN_BYTES
	};

	return tracker->walker.cursor.bit_count <= MAX_LEG_BITS &&
	       !tracker_batch_is_full(tracker) &&
	       vec_reserve(tracker->walker.recording.steps, MOST_PATHS);
}

enum walk_result run_inner_loop(struct tracker *tracker, const uint8_t *const *at,
				const uint8_t *limit, inner_loop *count, inner_loop *record,
				void *decoder)
{
	const struct tally *tally = &tracker->walker.bench->tally;
	enum walk_result result = WALK_OK;

	if (tally->passes)
		return tracker->walker.cursor.bit_count <= MAX_LEG_BITS ? count(decoder, limit)
									: WALK_OK;
	for (const uint8_t *end = *at;
	     tally->memo && !result && *at >= end && end < limit && can_record(tracker);) {
		end = *at + MIN(limit - *at, SPAN_BYTES);
		result = record(decoder, end);
		tracker_end_span(tracker);
	}
	return result;
}

enum walk_result runner_finish(struct walker *walker, struct leg leg, bool is_stuck,
			       enum group_stop stop)
{
	enum walk_result result = WALK_OK;

	if (is_stuck && stop > STOP_AT_TARGET)
		result = walker_handle_stop(walker, stop, 1);
	if (result <= WALK_NEEDS_TARGET && walker->cursor.bit_count + leg.count > 63)
		result = walker_flush(walker);
	else if (result == WALK_NEEDS_TARGET)
		result = WALK_OK;
	if (result == WALK_OK)
		cursor_add_bits(&walker->cursor, leg.bits, leg.count);
	return result;
}
