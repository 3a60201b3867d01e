/*
 * Keeps the time and thread of the flow that a walker produces, and cuts it into spans. Every
 * engine reports through here. Flush the walker's bits before a call that they should precede.
 */
#pragma once

#include "decoder/flow/filter.h"
#include "decoder/flow/gaps.h"
#include "decoder/flow/walker.h"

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

struct tracker {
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

void tracker_init(struct tracker *tracker, const struct flow_setup *setup, int32_t cpu);
/* Decoding can pause between these two, and go on in another thread. */
void tracker_start_batch(struct tracker *tracker, struct workbench *bench, struct batch *batch);
void tracker_end_batch(struct tracker *tracker, bool ends_unit);
bool tracker_batch_is_full(const struct tracker *tracker);

void tracker_end_span(struct tracker *tracker);

static inline bool tracker_span_is_long(const struct tracker *tracker)
{
	return tracker->batch->steps.count - tracker->span_first_step >= SPAN_STEPS;
}

void tracker_set_time(struct tracker *tracker, uint64_t time);
/* The next time at which the filter starts or stops keeping the flow, or UINT64_MAX. */
uint64_t tracker_next_edge(const struct tracker *tracker);
/* For streams that are not merged by time. */
void tracker_set_order(struct tracker *tracker, uint64_t order);
/* The thread runs at some time between the moments @from and @until. */
void tracker_set_thread(struct tracker *tracker, int32_t tid, uint64_t from, uint64_t until);

void tracker_event(struct tracker *tracker, uint64_t ip, enum auxflow_kind kind);
void tracker_mark(struct tracker *tracker, enum mark mark, uint64_t ip, uint64_t value);
void tracker_note(struct tracker *tracker, const struct note *notes, uint32_t index);
/* It @ends_gap where there is no flow that could. */
void tracker_report(struct tracker *tracker, const struct trace_report *report, bool ends_gap);
/* The flow took @cycles since the walker's count of instructions was @first_instruction. */
void tracker_report_cycles(struct tracker *tracker, uint64_t cycles, uint64_t first_instruction);
/* Fills in the start of @gap. */
void tracker_gap(struct tracker *tracker, struct gap *gap);
