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
	uint64_t serial;
	bool is_inlined;                                          /* into the frame of `serial` */
	uint64_t start, end, first_instruction, last_instruction; /* by its thread's meters */
	uint64_t nanoseconds, off_cpu, instructions;
	int32_t tid;
};

/* Follows the flow once more, and prints to the export's report. */
bool compare_calls(const struct export *export, const struct call_example calls[COMPARED_CALLS],
		   bool by_time, struct auxflow_error *error);
