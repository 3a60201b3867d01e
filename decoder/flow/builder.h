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

/* The same for a whole run. */
struct flow_setup {
	const struct capture *capture;
	const struct history *history;
	const struct auxflow_options *options;
	enum detail detail;
	bool takes_paths; /* see struct step; else they are expanded as each span ends */
	bool emits_steps; /* see struct sink */
	bool takes_marks; /* see enum mark */
	bool takes_ticks; /* MARK_TICKS too */
	bool has_time, merged_by_time;
	bool converts_timestamps; /* Arm: they count what perf's clock counts */
	bool common_clock;        /* trace times can be compared with the sideband's */
	size_t batch_steps;
};

struct span_builder {
	const struct flow_setup *setup;
	struct batch *batch;
	struct instant now;
	uint64_t earliest, latest; /* the thread's slice: estimates of time stay within it */
	uint64_t order_limit; /* so that one corrupt time does not hold back all that follows */
	uint64_t moment;
	struct context context;
	bool context_is_kept, context_is_in_batch;
	size_t span_first_step;
	uint64_t span_first_instruction;
	bool span_has_event;
	bool is_past_unit_start;
	struct gap_keeper gaps;
	struct walker walker;
};

/* Long spans are cut, so that output can be shared out evenly. */
enum {
	SPAN_STEPS = 256
};

static inline enum memo_use memo_use_for(const struct flow_setup *setup)
{
	return setup->detail == DETAIL_COUNTS                       ? MEMO_FOR_COUNTS
	       : setup->detail != DETAIL_NONE || setup->takes_paths ? MEMO_FOR_PATHS
								    : MEMO_NONE;
}

struct gap_keeper gap_keeper_for(const struct flow_setup *setup);

void builder_init(struct span_builder *builder, const struct flow_setup *setup, int32_t cpu);
/* Decoding can pause between these two, and go on in another thread. */
void builder_start_batch(struct span_builder *builder, struct workbench *bench,
			 struct batch *batch);
void builder_end_batch(struct span_builder *builder, bool ends_unit);
bool builder_batch_is_full(const struct span_builder *builder);

void builder_end_span(struct span_builder *builder);

static inline bool builder_span_is_long(const struct span_builder *builder)
{
	return builder->batch->steps.count - builder->span_first_step >= SPAN_STEPS;
}

void builder_set_time(struct span_builder *builder, uint64_t time);
/* The next time at which the filter starts or stops keeping the flow, or UINT64_MAX. */
uint64_t builder_next_edge(const struct span_builder *builder);
/* For streams that are not merged by time. */
void builder_set_order(struct span_builder *builder, uint64_t order);
/* The thread runs at some time between the moments @from and @until. */
void builder_set_thread(struct span_builder *builder, int32_t tid, uint64_t from, uint64_t until);

void builder_event(struct span_builder *builder, uint64_t ip, enum auxflow_kind kind);
void builder_mark(struct span_builder *builder, enum mark mark, uint64_t ip, uint64_t value);
void builder_note(struct span_builder *builder, const struct note *notes, uint32_t index);
/* It @ends_gap where there is no flow that could. */
void builder_report(struct span_builder *builder, const struct trace_report *report, bool ends_gap);
/* The flow took @cycles since the walker's count of instructions was @first_instruction. */
void builder_report_cycles(struct span_builder *builder, uint64_t cycles,
			   uint64_t first_instruction);
/* Fills in the start of @gap. */
void builder_gap(struct span_builder *builder, struct gap *gap);
