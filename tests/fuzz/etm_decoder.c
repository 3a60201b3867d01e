/* The input is a byte of settings, then ETE or ETMv4 packets, raw or in frames. */
#include "tests/fuzz/recording.h"

enum {
	CONFIG_BRANCH_BROADCAST = 1 << 3,
	CONFIG_CONTEXT_ID_AND_TIME = 1 << 6 | 1 << 11,
	CONFIG_RETURN_STACK = 1 << 12,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2)
		return 0;

	uint64_t config = 1 | (*data & 1 ? CONFIG_CONTEXT_ID_AND_TIME : 0) |
			  (*data & 2 ? CONFIG_RETURN_STACK : 0) |
			  (*data & 8 ? CONFIG_BRANCH_BROADCAST : 0);
	uint64_t magic = *data & 16 ? 0x4040404040404040 : 0x5050505050505050;
	uint64_t speculation_depth = *data & 32 ? 6 : 0;
	uint64_t info[] = { 3,
			    1,
			    (uint64_t)TRACE_PMU << 32 | 1,
			    0,
			    magic,
			    0,
			    8,
			    config,
			    0x10,
			    0x2841cea1,
			    0x4100fff0,
			    0x1088,
			    speculation_depth,
			    0x88,
			    0x47705a13 };
	struct trace_setup setup = { .code = ARM_CODE,
				     .code_size = sizeof ARM_CODE,
				     .aux_flags = *data & 64 ? 0 : FORMAT_RAW,
				     .info = info,
				     .info_size = sizeof info,
				     .uses_library = *data & 4,
				     .is_cortex_m = (*data & 24) == 24,
				     .is_two_snapshots = *data & 128 };

	exercise_decoder(&setup, data + 1, size - 1);
	return 0;
}
