/*
 * How long each function's calls took, until control was back with the caller. Percentiles are
 * exact: each distinct value is counted, and long calls are too few to add many.
 */
#pragma once

#include "formats/write/stacks/comparison.h"
#include "formats/write/stacks/stack_sink.h"

enum measure {
	BY_INSTRUCTIONS,
	BY_TIME,
	MEASURES
};

/* The `first` of the steps of a thread's clock. Each function has one for each measure after it. */
enum {
	CLOCK_STEPS = 1
};

enum {
	QUEUED_VALUES = 16
};

struct function_calls {
	const struct function *function; /* NULL if it was not called */
	uint32_t key;
	bool has_several_names, has_several_binaries; /* the chosen functions count as one */
	uint64_t calls, left_out;
	uint64_t instructions, time, off_cpu; /* in all. Recursion counts once */
	uint64_t self, rank;
	/* Its share in the thread that called it last. */
	const struct call_stack *thread;
	uint32_t share;
	uint64_t added_until; /* the instruction at which its last plain call there ends */

	/* Most calls are as long as the last, and are counted here until one is not. */
	struct repeated {
		uint64_t value, count;
	} latest[MEASURES];
};

struct ranked_call {
	uint64_t rank;
	struct call_example call;
};

struct call_lengths {
	struct stack_sink sink;
	enum measure main;
	VEC(struct function_calls) functions; /* by index */
	struct pair_counts values;
	struct pair_count queue[QUEUED_VALUES];
	size_t queued;
	VEC(struct call_example)
	examples; /* of the chosen function: the first call of each length */
	struct index_map example_index;
	enum auxflow_rank rank;
	uint64_t numbered, top, least_rank;
	VEC(struct ranked_call) slowest; /* in the end, the `top` ones in order */

	VEC(struct open_call) open; /* numbered from 1 */
	uint32_t first_free;
	VEC(struct share) shares;
	VEC(struct inlined_stays) stays;
	struct index_map share_index, stay_index;
};

/* Deinit either way. */
struct auxflow_summary *measure_calls(struct call_lengths *lengths, const struct export *export,
				      enum measure main, struct auxflow_error *error);
void call_lengths_deinit(struct call_lengths *lengths);
