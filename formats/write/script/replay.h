/* The ordered stage: finds what lines depend on those before them, and leaves that as events. */
#pragma once

#include "decoder/flow/path_cache.h"
#include "formats/write/script/period.h"
#include "formats/write/script/thread_stack.h"

enum replay_event {
	REPLAY_BRANCH, /* a struct branch_line */
	REPLAY_SAMPLE,
	REPLAY_RECORD,        /* a pointer to a struct sideband */
	REPLAY_SPE_IN_PERIOD, /* a struct span_view of a record that ends no period */
};

/* What is kept for a thread, and for a CPU. */
struct replay_state {
	struct thread_stack stack;
	struct period_clock clock;
	uint64_t unshown; /* instructions: those of skipped samples count for the next */
	struct cycle_counter cycles;
	struct ipc at_last_branch, at_last_sample, at_last_cycles;
};

struct replay {
	const struct script_style *style;
	struct period period;
	bool follows_steps; /* else only marks need it, and the other lines are copied */
	bool keeps_state;   /* else that holds again once nothing is left to skip */
	bool follows_only_period;
	bool follows_calls, keeps_branches, counts_cycles, shows_ipc, indents;
	const char *graph_functions; /* or NULL */
	uint32_t kinds; /* of branch: a bit for each that changes the state or has a line */
	struct path_cache paths;  /* of those branches; its flag says that all are jumps */
	struct name_cache *names; /* for callindent and `graph_functions` */
	uint64_t to_skip;
	uint32_t column_width;
	VEC(struct replay_state) states;
	struct index_map state_index;
};

bool replay_init(struct replay *replay, const struct script_style *style,
		 struct perf_symbols *symbols);
void replay_deinit(struct replay *replay);

/* Take flow or a report. */
bool replay_flow(struct replay *replay, const struct span_view *span, byte_buffer *events);

/* Take an ordinary sample, whose @event is filled in but for the past. */
bool replay_sample(struct replay *replay, const struct span_view *span, struct script_event *event,
		   byte_buffer *events);

/* After flow that was lost or left out, the stack of the thread no longer leads up to the flow. */
void replay_skip(struct replay *replay, int32_t tid);

/* Write the line of a REPLAY_SAMPLE. */
bool write_replayed_sample(struct script_lines *lines, const void *data, byte_buffer *out);
