/*
 * Decoded flow, in a form that no longer shows which protocol or engine it came from. A batch is
 * a list of spans: stretches of steps with one time and thread, and the gaps and notes between.
 */
#pragma once

#include "decoder/flow/report.h"
#include "decoder/history/view.h"
#include "decoder/input/stream.h"
#include "decoder/walk/step.h"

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
	/* If the code itself misled the walk: the same for all gaps since one sync point. Else 0.
	 */
	uint64_t period;
};

/* Something from the sideband that is shown with the flow. One of the pointers is set. */
struct note {
	uint64_t moment;
	const struct sideband *switch_out;
	const struct sample *sample;
};

struct context context_of_note(const struct history *history, const struct note *note);

enum edge_type {
	EDGE_UNKNOWN, /* it leaves, but nothing says how */
	EDGE_INTERRUPT,
	EDGE_TRAP, /* or an interrupt; the kernel may do the instruction's work and skip it */
	EDGE_SYSCALL,
	EDGE_RESUME,
};

/* In trace of user code alone: a thread leaves for the kernel, or comes back. */
struct edge {
	uint64_t address; /* where it is to go on, or does */
	uint64_t latest;  /* a time that it is not after, or UINT64_MAX */
	struct stream_position position;
	uint32_t instructions; /* of its unit so far; it wraps */
	enum edge_type type;
	bool names_thread; /* the trace does, so its context has no guess */
	bool follows_sync; /* a sync point has come since the exit before it */
	bool has_stayed;   /* on this CPU, since it left */
};

enum span_type {
	SPAN_FLOW,
	SPAN_GAP,
	SPAN_NOTE,
	SPAN_REPORT,
	SPAN_EDGE, /* no sink sees these */
};

enum {
	MAX_SPAN_STEPS = (1 << 29) - 1
};

struct span {
	struct instant at;
	uint64_t instructions;
	uint32_t weight; /* lines of output in the batch, up to and including this span */
	uint32_t context;
	uint32_t first; /* its first step, or its index among the gaps, reports, notes or edges */
	uint32_t steps : 29;
	uint32_t type : 3; /* enum span_type */
};

/* What became of a trace byte: an enum auxflow_cause, or one of these. */
enum {
	CHARGE_FAST = AUXFLOW_CAUSE_COUNT,
	CHARGE_LIBRARY,
	CHARGE_NO_INSTRUCTIONS,
	CHARGE_OTHER_UNIT,
	CHARGE_COUNT
};

struct batch {
	VEC(struct span) spans;
	VEC(struct context) contexts;
	VEC(struct gap) gaps;
	VEC(struct trace_report) reports;
	VEC(struct edge) edges;
	step_list steps;

	/* Gaps at the edges of a unit are left for the stitcher, which sees both sides. */
	struct gap leading_gap, trailing_gap;
	bool has_leading_gap, has_trailing_gap;
	/* Where the flow begins and ends, also the flow that a filter left out. */
	bool has_flow;
	struct instant first, last;

	uint64_t charged[CHARGE_COUNT]; /* bytes of the stream */
};

static inline uint32_t batch_weight(const struct batch *batch)
{
	return batch->spans.count ? vec_last(&batch->spans)->weight : 0;
}

/* Empty it, but keep its memory. */
void batch_clear(struct batch *batch);
/* Before it is filled with about so many @steps. */
void batch_reclaim(struct batch *batch, size_t steps);
void batch_deinit(struct batch *batch);

/* Append a span that is no flow. */
bool batch_add_gap(struct batch *batch, const struct gap *gap, const struct context *context);
bool batch_add_report(struct batch *batch, const struct trace_report *report, struct instant at,
		      const struct context *context);
/* It has the batch's last context. */
bool batch_add_edge(struct batch *batch, const struct edge *edge, struct instant at);
bool batch_add_note(struct batch *batch, const struct history *history, const struct note *notes,
		    uint32_t index, struct instant at);
