/* The call trees of two calls, side by side. */
#pragma once

#include "formats/base/text_out.h"

enum {
	SLOWEST,
	TYPICAL,
	COMPARED_CALLS
};

/* One call, as an earlier pass with the same options saw it. */
struct call_example {
	uint64_t number; /* among the chosen function's calls, from 1 */
	uint64_t serial;
	bool is_inlined;                                          /* into the frame of `serial` */
	uint64_t start, end, first_instruction, last_instruction; /* by its thread's meters */
	uint64_t nanoseconds, off_cpu, instructions;
	uint64_t self; /* outside its callees: time on the CPU, or without time instructions */
	int32_t tid;
};

/* What ranks a call, or the sum of a function's calls. */
static inline uint64_t rank_of(const struct call_example *call, enum auxflow_rank rank)
{
	return rank == AUXFLOW_RANK_TIME ? call->nanoseconds
	       : rank == AUXFLOW_RANK_CPU
		       ? call->nanoseconds - MIN(call->off_cpu, call->nanoseconds)
	       : rank == AUXFLOW_RANK_SELF ? call->self
					   : call->instructions;
}

/* Follows the flow once more, and prints to the export's report. */
bool compare_calls(const struct export *export, const struct call_example calls[COMPARED_CALLS],
		   bool has_time, struct auxflow_error *error);
