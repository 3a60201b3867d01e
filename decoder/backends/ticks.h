/*
 * Time in an inner loop. Linux asks Arm for a timestamp every few branches, and PT's cycle packets
 * come as often. Most of them do nothing but begin a new span, which is a tick.
 */
#pragma once

#include "decoder/backends/unit.h"
#include "decoder/walk/fast_path.h"

struct ticker {
	struct span_builder *builder;
	uint64_t time;  /* of the last tick */
	uint64_t limit; /* from this time on, the backend must see the packets */
	size_t first_span;
};

ALWAYS_INLINE struct ticker ticker_begin(struct unit_decoder *unit, uint64_t limit)
{
	struct span_builder *builder = &unit->builder;
	bool may_tick = builder_is_in_plain_flow(builder) &&
			vec_reserve(&builder->batch->spans, SPAN_BYTES);

	limit = MIN(limit, MIN(builder->latest, builder_next_edge(builder)));
	return (struct ticker){ builder, builder->now.time,
				may_tick ? MAX(limit, builder->now.time) : builder->now.time,
				builder->batch->spans.count };
}

ALWAYS_INLINE bool ticker_allows(const struct ticker *ticker, uint64_t time)
{
	return likely(time - ticker->time < ticker->limit - ticker->time);
}

/* In a recording. The cursor has followed all that came before @time. */
ALWAYS_INLINE void tick(struct ticker *ticker, const struct fast_cursor *fast, uint64_t time)
{
	struct span_builder *builder = ticker->builder;
	uint64_t instructions = fast->instructions - builder->span_first_instruction;

	if (time == ticker->time)
		return;
	if (likely(fast->keeps)) {
		size_t steps = (size_t)(fast->out - builder->batch->steps.items);

		builder_put_span(builder, steps, instructions, instructions);
		builder->span_first_step = steps;
	} else if (instructions) {
		builder->batch->last = builder->now;
	}
	builder->span_first_instruction = fast->instructions;
	builder_date(builder, ticker->time = time);
}

ALWAYS_INLINE void ticker_end(const struct ticker *ticker)
{
	struct batch *batch = ticker->builder->batch;

	if (batch->spans.count > ticker->first_span)
		batch->last = vec_last(&batch->spans)->at;
}
