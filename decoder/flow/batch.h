/*
 * Decoded flow, in a form that no longer shows which protocol or engine it came from. A batch is
 * a list of spans: stretches of steps with one time and thread, and the gaps and notes between.
 */
#pragma once

#include "decoder/flow/report.h"
#include "decoder/history/view.h"

/*
 * One pass through a node, or, with NO_NODE, an event such as an interrupt.
 *
 * For a sink that asks for them, a step can be a *path* instead: all the steps of one group of
 * decisions from `node` on (see path_expand()). Then `ip` is the address of the node's region,
 * and `to` is set only if the code does not tell it.
 */
struct step {
	uint64_t ip;
	uint64_t to; /* 0 if the flow leaves what is traced */
	uint32_t node;
	uint32_t kind : 8;   /* enum auxflow_kind */
	uint32_t group : 24; /* of a path; else 0 */
};

/* Further kinds of step, for a sink that takes marks. `to` is their value. */
enum mark {
	MARK_SYNC = 0xf0, /* a PSB: its offset in the AUX ring. `ip` is 0 if tracing is off */
	MARK_TICKS,       /* the time in TSC ticks, which nanoseconds are too coarse to give back */
	MARK_CLOCK_RATIO, /* a CBR, whether or not it has changed */
};

typedef VEC(struct step) step_list;

struct context {
	int32_t cpu, pid, tid;
	const char *comm;
	struct view view;
};

/* A moment in one stream's flow. */
struct instant {
	uint64_t time;  /* as shown; 0 if not known */
	uint64_t order; /* by which streams are merged; never falls within one */
};

/* Estimates of time overshoot by less than this. A larger step back is shown as it is. */
enum {
	OVERSHOOT_NANOSECONDS = 1000000
};

enum gap_origin {
	GAP_DECODED,  /* the decoder ran into it */
	GAP_RECORDED, /* a flag or record reports it. Each is listed, even next to another */
	GAP_IMPLIED,  /* any loss leaves such traces, so a gap beside it explains it */
};

struct gap {
	enum auxflow_cause cause;
	enum gap_origin origin;
	bool any_thread;    /* the lost trace may be that of whoever ran on the CPU meanwhile */
	bool skipped_bytes; /* trace after the loss was passed over to reach a sync point */
	int32_t cpu, tid;
	uint64_t moment; /* about when, for the thread's name */
	struct instant start;
	uint64_t end_time;
	uint64_t file_offset;
	uint64_t address; /* where the code is missing or wrong, or 0 */
	const struct dso *dso;
};

/* Something from the sideband that is shown with the flow. One of the pointers is set. */
struct note {
	uint64_t moment;
	const struct sideband *switch_out;
	const struct sample *sample;
};

enum span_type {
	SPAN_FLOW,
	SPAN_GAP,
	SPAN_NOTE,
	SPAN_REPORT
};

enum {
	MAX_SPAN_STEPS = (1 << 30) - 1
};

struct span {
	struct instant at;
	uint64_t instructions;
	uint32_t weight; /* lines of output in the batch, up to and including this span */
	uint32_t context;
	uint32_t first; /* its first step, or its index among the gaps, reports or notes */
	uint32_t steps : 30;
	uint32_t type : 2; /* enum span_type */
};

struct batch {
	VEC(struct span) spans;
	VEC(struct context) contexts;
	VEC(struct gap) gaps;
	VEC(struct trace_report) reports;
	step_list steps;

	/* Gaps at the edges of a unit are left for the stitcher, which sees both sides. */
	struct gap leading_gap, trailing_gap;
	bool has_leading_gap, has_trailing_gap;
	/* Where the flow begins and ends, also the flow that a filter left out. */
	bool has_flow;
	struct instant first, last;

	const struct stream *stream; /* or NULL */
	uint32_t lane;
	uint64_t number;    /* how many spans of its lane come before it */
	struct batch *next; /* in whichever list holds it */
	unsigned users;
};

static inline uint32_t batch_weight(const struct batch *batch)
{
	return batch->spans.count ? vec_last(&batch->spans)->weight : 0;
}

/* Empty it, but keep its memory. */
void batch_clear(struct batch *batch);
void batch_deinit(struct batch *batch);
void batch_destroy(struct batch *batch);

/* Append a span that is no flow. False when out of memory. */
bool batch_add_gap(struct batch *batch, const struct gap *gap, const struct context *context);
bool batch_add_report(struct batch *batch, const struct trace_report *report, struct instant at,
		      const struct context *context);
bool batch_add_note(struct batch *batch, const struct history *history, const struct note *notes,
		    uint32_t index, struct instant at);
