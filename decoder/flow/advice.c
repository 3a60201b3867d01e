#include "decoder/flow/advice.h"

#define LARGER_BUFFER "record with a larger AUX buffer (--aux-buffer-size 64M)"

static const char *const for_simpleperf[AUXFLOW_CAUSE_COUNT] = {
	[AUXFLOW_CAUSE_TRUNCATED] = LARGER_BUFFER ", or trace less with --addr-filter",
	[AUXFLOW_CAUSE_COLLISION] = LARGER_BUFFER ", so that it wraps less often",
	[AUXFLOW_CAUSE_OVERWRITTEN] = LARGER_BUFFER,
	[AUXFLOW_CAUSE_OVERFLOW] = "trace less with --addr-filter, or with cs-etm:u or cs-etm:k",
	[AUXFLOW_CAUSE_MISSING_CODE] = "fetch the files with simpleperf's binary_cache_builder.py, "
				       "or name a folder that has them with --symfs",
	[AUXFLOW_CAUSE_LOST_RECORDS] = "record with a larger data buffer (-m 4096)",
	[AUXFLOW_CAUSE_NO_PAYLOAD] = "simpleperf drops trace that it has no room for: give it a "
				     "larger --user-buffer-size, or trace less with --addr-filter",
	[AUXFLOW_CAUSE_CUT_SHORT] =
		"pull the capture again; when recording, stop simpleperf with --duration or Ctrl-C",
	[AUXFLOW_CAUSE_NO_SYNC] = LARGER_BUFFER ", so that the start of the trace is kept",
	[AUXFLOW_CAUSE_AMBIGUOUS_CODE] = "start simpleperf after the program has loaded its code",
};

const char *advice_for(const struct capture *capture, enum auxflow_cause cause)
{
	return (capture->by_simpleperf ? for_simpleperf[cause] : NULL)
		       ?: auxflow_cause_advice(cause);
}
