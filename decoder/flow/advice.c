#include "decoder/flow/advice.h"

#define LARGER_BUFFER "record with a larger AUX buffer (--aux-buffer-size 64M)"

typedef const char *const advice_table[AUXFLOW_CAUSE_COUNT];

static advice_table for_simpleperf = {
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

#define KEEP_MORE "give the trace a larger buffer, or stop it sooner"

/* Whatever made a bare buffer, a snapshot or a bundle, it has none of perf's options. */
static advice_table without_perf = {
	[AUXFLOW_CAUSE_MISSING_CODE] = "name the code that ran with --image FILE@ADDRESS",
	[AUXFLOW_CAUSE_CUT_SHORT] =
		"copy the whole buffer; one that was stopped in mid-packet lacks only that",
	[AUXFLOW_CAUSE_NO_SYNC] = KEEP_MORE ", so that its start is kept",
	[AUXFLOW_CAUSE_OVERFLOW] = "trace less with address filters, or turn off cycle counts",
	[AUXFLOW_CAUSE_OVERWRITTEN] = KEEP_MORE,
};

static advice_table for_lldb = {
	[AUXFLOW_CAUSE_MISSING_CODE] = "list the file under \"modules\" in trace.json, or name it "
				       "with --image FILE@ADDRESS",
	[AUXFLOW_CAUSE_WRONG_CODE] = "put the very files that ran where trace.json names them",
};

static advice_table for_snapshots = {
	[AUXFLOW_CAUSE_MISSING_CODE] =
		"add a memory dump to the snapshot, or name the code with --image FILE@ADDRESS",
	[AUXFLOW_CAUSE_WRONG_CODE] =
		"dump the memory as it was while the trace ran, and check the source's registers",
	[AUXFLOW_CAUSE_UNSUPPORTED] = "list every source of the buffer in the snapshot, and trace "
				      "only instructions; docs/gaps.md lists what is not followed",
};

#define CHECK_IMAGES "give --image the very code that ran, at its address"
#define CHECK_FRAMES "check that --raw names the protocol, and whether it is in frames"

static advice_table for_bare_pt = {
	[AUXFLOW_CAUSE_WRONG_CODE] = CHECK_IMAGES,
	[AUXFLOW_CAUSE_NO_SYNC] =
		"check that it is PT, and set a shorter period for PSBs (PSBFreq in IA32_RTIT_CTL)",
	[AUXFLOW_CAUSE_UNSUPPORTED] = "trace only the host, and name its CPU with --cpu-model; "
				      "docs/gaps.md lists what is not followed",
};

static advice_table for_bare_spe = {
	[AUXFLOW_CAUSE_CORRUPT] = "check that it is SPE, and starts with a whole record",
};

static advice_table for_bare_etm4 = {
	[AUXFLOW_CAUSE_WRONG_CODE] = CHECK_IMAGES
	", and --etm the source's configr and idr2, which tell of a return stack and traced WFIs",
	[AUXFLOW_CAUSE_CORRUPT] = CHECK_FRAMES ", and give --etm the source's idr0, idr2 and idr8",
	[AUXFLOW_CAUSE_NO_SYNC] = CHECK_FRAMES "; a lower TRCSYNCPR gives more sync points",
	[AUXFLOW_CAUSE_UNSUPPORTED] = "name every source with --trace-id, and trace without Q "
				      "elements; docs/gaps.md lists what is not followed",
};

static advice_table for_bare_etm3 = {
	[AUXFLOW_CAUSE_WRONG_CODE] = CHECK_IMAGES
	", and --etm the source's etmcr, which tells of a return stack and cycle counts",
	[AUXFLOW_CAUSE_CORRUPT] =
		CHECK_FRAMES ", and give --etm the source's etmcr, etmccer and etmidr",
	[AUXFLOW_CAUSE_NO_SYNC] = CHECK_FRAMES "; a lower ETMSYNCFR gives more sync points",
	[AUXFLOW_CAUSE_UNSUPPORTED] = "name every source with --trace-id, and trace no data; "
				      "docs/gaps.md lists what is not followed",
};

static const char *const *table_without_perf(const struct capture *capture)
{
	if (!capture->is_bare)
		return capture->pmu == PMU_INTEL_PT ? for_lldb : for_snapshots;
	if (capture->pmu != PMU_CORESIGHT)
		return capture->pmu == PMU_INTEL_PT ? for_bare_pt : for_bare_spe;
	return capture->etms.count && capture->etms.items[0].armv7 ? for_bare_etm3 : for_bare_etm4;
}

const char *advice_for(const struct capture *capture, enum auxflow_cause cause)
{
	const char *advice = capture->by_simpleperf ? for_simpleperf[cause]
			     : capture_is_perf(capture)
				     ? NULL
				     : table_without_perf(capture)[cause] ?: without_perf[cause];

	return advice ?: auxflow_cause_advice(cause);
}
