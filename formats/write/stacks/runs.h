/*
 * Tells a listener which code ran between two changes of a stack. The stacks take a whole span at a
 * time, so this reads the same span beside them, as far as the thread's count of instructions.
 */
#pragma once

#include "decoder/calls/stacks.h"

/* A step that is no path, with what its node says. */
struct run_step {
	uint64_t ip, to;
	uint32_t node;
	uint8_t kind; /* enum auxflow_kind; none if it does not end in a taken branch */
	uint8_t instructions;
	bool is_conditional, jumps_indirectly;
};

/* Some or all of its instructions. */
struct run {
	const struct run_step *step;
	uint8_t first, count;
};

struct run_reader {
	struct graph *graph;
	struct path_cache paths;
	struct call_stack *stack; /* whose span is read, or NULL */
	const struct step *next_path, *end;
	const struct run_step *step, *last_step; /* what is left of one path */
	uint64_t step_start;                     /* the thread's instructions before `step` */
	uint64_t read;                           /* and those that have been read or skipped */
	bool out_of_memory;
};

/* Deinit either way. */
bool run_reader_init(struct run_reader *reader, struct graph *graph);
void run_reader_deinit(struct run_reader *reader);

/* Call it before the stacks take the flow. */
bool run_reader_begin(struct run_reader *reader, struct call_stacks *stacks,
		      const struct context *context, struct step_range steps);
/* Begin, and give the @flow to the stacks, whose frames are then up to date. */
bool run_reader_take(struct run_reader *reader, struct call_stacks *stacks, struct flow_range flow);

/* Go on to the next path that is not all read. */
bool run_reader_next_path(struct run_reader *reader);

/* Where the latest step that was read goes. */
static inline uint64_t run_target(const struct run_reader *reader, const struct run_step *step)
{
	return step + 1 == reader->last_step ? reader->next_path[-1].to ?: step->to : step->to;
}

/* The next run before the thread's instruction number @until. False if there is none. */
ALWAYS_INLINE bool read_run(struct run_reader *reader, uint64_t until, struct run *run)
{
	while (reader->read < until) {
		if (reader->step == reader->last_step && !run_reader_next_path(reader))
			return false;

		const struct run_step *step = reader->step;
		uint64_t start = reader->step_start, from = reader->read;
		uint64_t end = start + step->instructions;

		if (end <= until) {
			reader->step++;
			reader->step_start = end;
		}
		if (end <= from)
			continue;
		reader->read = MIN(end, until);
		*run = (struct run){ step, (uint8_t)(from - start),
				     (uint8_t)(reader->read - from) };
		return true;
	}
	return false;
}

static inline void skip_runs(struct run_reader *reader, uint64_t until)
{
	reader->read = MAX(reader->read, until);
}
