/* The words for kinds and causes. The names are part of the output formats. */
#include "decoder/flow/report.h"

const char *auxflow_kind_name(enum auxflow_kind kind)
{
	static const char *const names[AUXFLOW_KIND_COUNT] = {
		[AUXFLOW_KIND_NONE] = "",           [AUXFLOW_KIND_JUMP] = "jmp",
		[AUXFLOW_KIND_CONDITIONAL] = "jcc", [AUXFLOW_KIND_CALL] = "call",
		[AUXFLOW_KIND_RETURN] = "ret",      [AUXFLOW_KIND_SYSCALL] = "syscall",
		[AUXFLOW_KIND_SYSRET] = "sysret",   [AUXFLOW_KIND_BEGIN] = "begin",
		[AUXFLOW_KIND_END] = "end",         [AUXFLOW_KIND_INTERRUPT] = "int",
		[AUXFLOW_KIND_ABORT] = "abort",     [AUXFLOW_KIND_GAP] = "gap",
		[AUXFLOW_KIND_SWITCH] = "switch",   [AUXFLOW_KIND_SAMPLE] = "sample",
		[AUXFLOW_KIND_PTWRITE] = "ptwrite", [AUXFLOW_KIND_POWER] = "power",
		[AUXFLOW_KIND_EVENT] = "event",     [AUXFLOW_KIND_TRANSACTION] = "transaction",
		[AUXFLOW_KIND_CYCLES] = "cycles",
	};

	return kind < AUXFLOW_KIND_COUNT ? names[kind] : NULL;
}

static const struct {
	const char *name;
	enum auxflow_kind kind;
} reports[AUXFLOW_REPORT_COUNT] = {
	[AUXFLOW_REPORT_NONE] = { "", AUXFLOW_KIND_NONE },
	[AUXFLOW_REPORT_PTWRITE] = { "ptwrite", AUXFLOW_KIND_PTWRITE },
	[AUXFLOW_REPORT_MWAIT] = { "mwait", AUXFLOW_KIND_POWER },
	[AUXFLOW_REPORT_PWRE] = { "sleep", AUXFLOW_KIND_POWER },
	[AUXFLOW_REPORT_EXSTOP] = { "stop", AUXFLOW_KIND_POWER },
	[AUXFLOW_REPORT_PWRX] = { "wake", AUXFLOW_KIND_POWER },
	[AUXFLOW_REPORT_EVENT] = { "event", AUXFLOW_KIND_EVENT },
	[AUXFLOW_REPORT_EVENT_DATA] = { "event_data", AUXFLOW_KIND_EVENT },
	[AUXFLOW_REPORT_TRACE_STOP] = { "trace_stop", AUXFLOW_KIND_EVENT },
	[AUXFLOW_REPORT_TSX_BEGIN] = { "tsx_begin", AUXFLOW_KIND_TRANSACTION },
	[AUXFLOW_REPORT_TSX_COMMIT] = { "tsx_commit", AUXFLOW_KIND_TRANSACTION },
	[AUXFLOW_REPORT_CYCLES] = { "cycles", AUXFLOW_KIND_CYCLES },
	[AUXFLOW_REPORT_PEBS] = { "pebs", AUXFLOW_KIND_SAMPLE },
	[AUXFLOW_REPORT_SPE] = { "arm_spe", AUXFLOW_KIND_SAMPLE },
	[AUXFLOW_REPORT_INTERRUPT_FLAG] = { "interrupt_flag", AUXFLOW_KIND_EVENT },
};

const char *auxflow_report_name(enum auxflow_report report)
{
	return report < AUXFLOW_REPORT_COUNT ? reports[report].name : NULL;
}

enum auxflow_kind report_kind(enum auxflow_report type)
{
	return reports[type].kind;
}

static const struct {
	const char *name, *meaning, *advice;
} causes[AUXFLOW_CAUSE_COUNT] = {
	[AUXFLOW_CAUSE_TRUNCATED] = { "truncated", "the AUX buffer was full",
				      "record with a larger AUX buffer (-m,64M), or trace less "
				      "with --filter" },
	[AUXFLOW_CAUSE_PARTIAL] = { "partial",
				    "tracing was off somewhere in the trace that follows",
				    "stop virtual machines on the traced CPUs, which turn tracing "
				    "off while they run" },
	[AUXFLOW_CAUSE_COLLISION] = { "collision", "the trace buffer wrapped while the CPU ran on",
				      "record with a larger AUX buffer (-m,64M), so that it wraps "
				      "less often" },
	[AUXFLOW_CAUSE_OVERFLOW] = { "overflow", "the hardware dropped trace",
				     "trace less with --filter, or turn off cycle counts" },
	[AUXFLOW_CAUSE_MISSING_CODE] = { "missing_code", "no file has the code that ran",
					 "run `auxflow pack` on the recording machine (with sudo "
					 "if perf had it), or name a folder that has its files "
					 "with --symfs" },
	[AUXFLOW_CAUSE_WRONG_CODE] = { "wrong_code", "the trace contradicts the code",
				       "use the very files that ran, with --symfs; a rebuilt or "
				       "updated one does not fit" },
	[AUXFLOW_CAUSE_CORRUPT] = { "corrupt", "the bytes are no valid trace or records",
				    "copy the capture again, or record again; `auxflow dump` shows "
				    "the bytes" },
	[AUXFLOW_CAUSE_UNSUPPORTED] = { "unsupported", "auxflow cannot follow this kind of trace",
					"record plain branch trace of the host; docs/gaps.md lists "
					"what is not followed" },
	[AUXFLOW_CAUSE_OVERWRITTEN] = { "overwritten", "the snapshot ring had moved on",
					"take snapshots more often, or record with a larger AUX "
					"buffer (-m,64M)" },
	[AUXFLOW_CAUSE_LOST_RECORDS] = { "lost_records",
					 "records that describe the trace were dropped",
					 "record with a larger data buffer (-m 16M), or write to a "
					 "faster disk" },
	[AUXFLOW_CAUSE_NO_PAYLOAD] = { "no_payload",
				       "the file lacks trace that an AUX record names",
				       "let the recorder finish, and give it a larger buffer" },
	[AUXFLOW_CAUSE_CUT_SHORT] = { "cut_short", "the file or the trace ends too early",
				      "copy the capture again; when recording, stop perf with "
				      "Ctrl-C and leave room on the disk" },
	[AUXFLOW_CAUSE_NO_SYNC] = { "no_sync", "trace before a sync point cannot be read",
				    "record with a shorter sync period (psb_period=0 on Intel)" },
	[AUXFLOW_CAUSE_AMBIGUOUS_CODE] = { "ambiguous_code",
					   "two files were mapped there, and no time decides",
					   "record per CPU, with timestamps on the sideband's "
					   "clock" },
	[AUXFLOW_CAUSE_AMBIGUOUS_THREAD] = { "ambiguous_thread",
					     "the time is too coarse to tell which thread ran",
					     "record with timestamps (mtc=1 on Intel, timestamp=1 "
					     "on Arm), or with --per-thread" },
	[AUXFLOW_CAUSE_UNTRACED] = { "untraced", "the thread ran on while tracing was off",
				     "record on every CPU that it can run on, without snapshots or "
				     "pauses; simpleperf pauses at each --etm-flush-interval" },
};

const char *auxflow_cause_name(enum auxflow_cause cause)
{
	return cause < AUXFLOW_CAUSE_COUNT ? causes[cause].name : NULL;
}

const char *auxflow_cause_meaning(enum auxflow_cause cause)
{
	return cause < AUXFLOW_CAUSE_COUNT ? causes[cause].meaning : NULL;
}

const char *auxflow_cause_advice(enum auxflow_cause cause)
{
	return cause < AUXFLOW_CAUSE_COUNT ? causes[cause].advice : NULL;
}
