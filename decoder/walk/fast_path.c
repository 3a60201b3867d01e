#include "decoder/walk/fast_path.h"

static bool can_record(struct span_builder *builder)
{
	/* Without a stack a byte of trace makes two groups at most, so that loop needs no check. */
	enum {
		MOST_PATHS = 4 * SPAN_BYTES
	};

	return builder->walker.cursor.bit_count <= MAX_DECISIONS &&
	       !builder_batch_is_full(builder) &&
	       vec_reserve(builder->walker.recording.steps, MOST_PATHS);
}

enum walk_result run_inner_loop(struct span_builder *builder, const uint8_t *const *at,
				const uint8_t *limit, inner_loop *count, inner_loop *record,
				void *decoder)
{
	const struct tally *tally = &builder->walker.bench->tally;
	enum walk_result result = WALK_OK;

	if (tally->executions)
		return builder->walker.cursor.bit_count <= MAX_DECISIONS ? count(decoder, limit)
									 : WALK_OK;
	for (const uint8_t *end = *at;
	     tally->memo && !result && *at >= end && end < limit && can_record(builder);) {
		end = *at + MIN(limit - *at, SPAN_BYTES);
		result = record(decoder, end);
		builder_end_span(builder);
	}
	return result;
}

enum walk_result fast_path_finish(struct walker *walker, struct decisions read, bool is_stuck,
				  enum group_stop stop)
{
	enum walk_result result = WALK_OK;

	if (is_stuck && stop > STOP_AT_TARGET)
		result = walker_handle_stop(walker, stop, 1);
	if (result <= WALK_NEEDS_TARGET && walker->cursor.bit_count + read.count > 63)
		result = walker_flush(walker);
	else if (result == WALK_NEEDS_TARGET)
		result = WALK_OK;
	if (result == WALK_OK)
		cursor_add_bits(&walker->cursor, read.bits, read.count);
	return result;
}
