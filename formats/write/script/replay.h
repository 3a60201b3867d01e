/* Lines that depend on what came before them. They need the pieces one at a time, in order. */
#pragma once

#include "formats/write/script/period.h"
#include "formats/write/script/thread_stack.h"

/* What is kept for a thread, and for a CPU. */
struct replay_state {
	struct thread_stack stack;
	struct period_clock clock;
	uint64_t unshown; /* instructions: those of skipped samples count for the next */
	struct cycle_counter cycles;
	struct ipc at_last_branch, at_last_sample;
};

struct replay {
	const struct script_style *style;
	struct period period;
	bool follows_steps; /* else only marks need it, and the other lines are copied */
	bool keeps_state;   /* else that holds again once nothing is left to skip */
	bool follows_calls, counts_cycles, indents;
	struct digests digests;
	uint64_t to_skip;
	size_t column_width;
	VEC(struct replay_state) states;
	struct index_map state_index;
};

/* False when out of memory; deinit either way. */
bool replay_init(struct replay *replay, const struct script_style *style);
void replay_deinit(struct replay *replay);

/* These give false when out of memory. */
bool replay_flow(struct replay *replay, struct script_lines *lines, const struct span_view *span,
		 byte_buffer *out);
/* This one needs no state. */
bool write_event(struct script_lines *lines, const struct span_view *span,
		 const struct script_event *event, byte_buffer *out);

/* After a gap, the past of its thread no longer leads up to the flow. */
void replay_gap(struct replay *replay, const struct gap *gap);
