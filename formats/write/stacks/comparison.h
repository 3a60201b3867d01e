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
	uint64_t serial, start, end, off_cpu, instructions;
	int32_t tid;
};

/* Follows the flow once more, and prints to the export's report. */
bool compare_calls(const struct export *export, const struct call_example calls[COMPARED_CALLS],
		   bool by_time, struct auxflow_error *error);
