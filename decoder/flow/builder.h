/*
 * Keeps the time and thread of the flow that a walker produces, and cuts it into spans. Every
 * engine reports through here. Flush the walker's bits before a call that they should precede.
 */
#pragma once

#include "decoder/flow/filter.h"
#include "decoder/flow/gaps.h"
#include "decoder/walk/walker.h"

enum detail {
	DETAIL_COUNTS, /* spans have instruction counts but no steps, and nodes are counted */
	DETAIL_NONE,   /* only gaps and notes */
	DETAIL_TAKEN_BRANCHES,
	DETAIL_RUNS,
	DETAIL_INSTRUCTIONS, /* as DETAIL_RUNS, but each instruction weighs a line */
};

enum marks {
	MARKS_NONE,
	MARKS_BUT_TICKS,
	MARKS_ALL
};

/* What the streams are merged by. */
enum merge_order {
	ORDER_BY_BYTES, /* see block_order() */
	ORDER_BY_TIME,
	ORDER_BY_TURNS, /* the sideband's moments; see struct turn */
};

/* The same for a whole pass. */
struct flow_setup {
	const struct capture *capture;
	const struct history *history;
	const struct auxflow_options *options;
	enum detail detail;
	bool takes_paths; /* see struct step; else they are expanded as each span ends */
	bool emits_steps; /* see struct sink */
	enum marks marks; /* see enum mark */
	bool x86;         /* see struct worker */
	enum merge_order order;
	bool has_time;
	struct time_conversion timestamps; /* Arm: if it is not valid, times are ticks */
	bool common_clock;                 /* trace times can be compared with the sideband's */
	size_t batch_steps;
};

/* How many lines of output a span makes. That only shares out the work, so a guess will do. */
struct line_guess {
	uint8_t for_each_step;
	uint8_t instruction_shift;
};

struct span_builder {
	const struct flow_setup *setup;
	struct batch *batch; /* NULL between two */
	struct instant now;
	struct line_guess lines;
	uint64_t earliest, latest; /* the thread's slice: estimates of time stay within it */
	uint64_t order_limit;
	uint64_t moment;
	bool thread_is_lost; /* the records that say who runs were dropped */
	struct context context;
	bool context_is_kept, context_is_in_batch;
	size_t span_first_step;
	uint64_t span_first_instruction;
	bool span_has_event;
	bool is_past_unit_start;
	bool is_withdrawing;
	struct gap_keeper gaps;
	struct walker walker;
};

/* Long spans are cut, so that output can be shared out evenly. */
enum {
	SPAN_STEPS = 256
};

/* @use matters only in a count. */
struct worker *worker_for(const struct flow_setup *setup, enum worker_use use);

struct gap_keeper gap_keeper_for(const struct flow_setup *setup);

void builder_init(struct span_builder *builder, const struct flow_setup *setup, int32_t cpu,
		  uint64_t order);
/* Decoding can pause between these two, and go on in another thread. */
void builder_start_batch(struct span_builder *builder, struct worker *worker, struct batch *batch);
void builder_end_batch(struct span_builder *builder, bool ends_unit);
bool builder_batch_is_full(const struct span_builder *builder);

void builder_end_span(struct span_builder *builder);

/* Give the open span a @time. */
ALWAYS_INLINE void builder_date(struct span_builder *builder, uint64_t time)
{
	builder->now.time = time;
	if (builder->setup->order == ORDER_BY_TIME)
		builder->now.order = MAX(builder->now.order, MIN(time, builder->order_limit));
}

static inline bool builder_span_is_long(const struct span_builder *builder)
{
	return builder->batch->steps.count - builder->span_first_step >= SPAN_STEPS;
}

/* Put a span after the batch's last, which needs room. It counts only if it @is_kept. */
ALWAYS_INLINE void builder_put_span(struct span_builder *builder, size_t end_step,
				    uint64_t instructions, bool is_kept)
{
	struct batch *batch = builder->batch;
	uint32_t first = (uint32_t)builder->span_first_step, steps = (uint32_t)end_step - first;
	uint32_t weight = batch_weight(batch) + steps * builder->lines.for_each_step +
			  (uint32_t)(instructions >> builder->lines.instruction_shift);
	struct span *span = &batch->spans.items[batch->spans.count];

	/* Member by member: a copy would stall on the stores that have just made its source. */
	assert(steps <= MAX_SPAN_STEPS && batch->spans.count < batch->spans.capacity);
	span->at.time = builder->now.time;
	span->at.order = builder->now.order;
	span->instructions = instructions;
	span->weight = weight;
	span->context = (uint32_t)batch->contexts.count - 1;
	span->first = first;
	span->steps = steps & MAX_SPAN_STEPS;
	span->type = SPAN_FLOW;
	batch->spans.count += is_kept;
}

/*
 * Whether the open span follows kept flow, and ending it would only take builder_put_span(). In a
 * pass for the gaps alone, whether it follows any flow.
 */
static inline bool builder_is_in_plain_flow(const struct span_builder *builder)
{
	const struct flow_setup *setup = builder->setup;
	const struct batch *batch = builder->batch;

	if (builder->gaps.is_open || builder->span_has_event ||
	    builder->now.time < builder->earliest)
		return false;
	if (setup->detail == DETAIL_NONE)
		return batch->has_flow && !builder->is_withdrawing;
	return builder->walker.mode != WALK_DISCARD && batch->spans.count &&
	       vec_last(&batch->spans)->instructions && builder->context_is_in_batch &&
	       setup->marks != MARKS_ALL &&
	       (setup->takes_paths || builder->walker.mode == WALK_COUNT);
}

void builder_set_time(struct span_builder *builder, uint64_t time);

/* The next time at which the filter starts or stops keeping the flow, or UINT64_MAX. */
uint64_t builder_next_edge(const struct span_builder *builder);
/* Times stay within @slice, or with NULL within nothing. */
void builder_set_slice(struct span_builder *builder, const struct slice *slice);

/* The trace that follows was made before @time, so a later one must not hold back the merge. */
static inline void builder_limit_order(struct span_builder *builder, uint64_t time)
{
	builder->order_limit = time;
}

/* For streams that are not merged by time. */
void builder_set_order(struct span_builder *builder, uint64_t order);
/* The thread runs at some time between the moments @from and @until. */
void builder_set_thread(struct span_builder *builder, int32_t tid, uint64_t from, uint64_t until);

/* The flow that follows is left out, as part of the open gap; or no longer is. */
void builder_withdraw(struct span_builder *builder, bool withdraws);

void builder_event(struct span_builder *builder, uint64_t ip, enum auxflow_kind kind);
void builder_mark(struct span_builder *builder, enum mark mark, uint64_t ip, uint64_t value);
void builder_edge(struct span_builder *builder, const struct edge *edge);
/* Take back the last edge, if it has @address and nothing has followed it. */
bool builder_undo_edge(struct span_builder *builder, uint64_t address);
void builder_note(struct span_builder *builder, const struct note *notes, uint32_t index);
/* It @ends_gap where there is no flow that could. */
void builder_report(struct span_builder *builder, const struct trace_report *report, bool ends_gap);
/* The flow took @cycles since the walker's count of instructions was @first_instruction. */
void builder_report_cycles(struct span_builder *builder, uint64_t cycles,
			   uint64_t first_instruction);
/* Take the open gap, if there is one, out of the flow. */
static inline const struct gap *builder_take_open_gap(struct span_builder *builder)
{
	bool was_open = builder->gaps.is_open;

	builder->gaps.is_open = false;
	return was_open ? &builder->gaps.open : NULL;
}

/* Fills in the start of @gap. Returns the open gap, which it has become or is part of. */
struct gap *builder_gap(struct span_builder *builder, struct gap *gap);
