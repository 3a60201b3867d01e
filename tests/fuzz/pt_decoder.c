/* The input is a byte of settings, then Intel PT packets. */
#include "tests/fuzz/recording.h"

enum {
	CONFIG_BRANCHES = 1 << 13 | 1,
	CONFIG_CYC = 1 << 1,
	CONFIG_MTC = 1 << 9,
	CONFIG_TSC = 1 << 10,
	CONFIG_NO_RETCOMP = 1 << 11,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint64_t info[] = { 1,        TRACE_PMU, 0,          1,
					 0,        1,         CONFIG_TSC, CONFIG_NO_RETCOMP,
					 0,        0,         0,          CONFIG_MTC,
					 15 << 14, 200,       2,          CONFIG_CYC,
					 24,       0 };

	if (size < 2)
		return 0;

	struct trace_setup setup = {
		.code = X86_CODE,
		.code_size = sizeof X86_CODE - 1,
		.config = CONFIG_BRANCHES | (*data & 1 ? CONFIG_TSC | CONFIG_MTC | CONFIG_CYC : 0) |
			  (*data & 2 ? CONFIG_NO_RETCOMP : 0),
		.info = info,
		.info_size = sizeof info,
		.uses_library = *data & 4,
		.is_two_snapshots = *data & 128,
		.has_wrapped = *data & 64,
	};

	exercise_decoder(&setup, data + 1, size - 1);
	return 0;
}
