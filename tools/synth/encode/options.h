/* The command line of `encode`. The table in options.c explains each field. */
#pragma once

#include "common/util.h"

enum trace_kind {
	TRACE_PT,
	TRACE_ETR,
	TRACE_TRBE,
	TRACE_MIXED,
	/* Only in `unit`. Their driver is simulated as that of PT. */
	TRACE_BTS,
	TRACE_SPE,
};

enum switch_records {
	SWITCH_NONE,
	SWITCH_TASK,
	SWITCH_CPU_WIDE,
	SWITCH_DEFAULT,
};

enum snapshot_mode {
	SNAPSHOT_OFF,
	SNAPSHOT_OVERLAP,
	SNAPSHOT_WRAP,
	SNAPSHOT_BOTH,
};

enum cyc_mode {
	CYC_OFF,
	CYC_SPARSE,
	CYC_DENSE,
};

enum ptwrite_mode {
	PTWRITE_OFF,
	PTWRITE_ON,
	PTWRITE_WITH_FUP,
};

enum erratum {
	ERRATUM_NONE,
	ERRATUM_BDM70,  /* a FUP in a PSB+ just before tracing comes on */
	ERRATUM_SKD007, /* an OVF inside a CYC */
	ERRATUM_SKL014, /* a direct branch leaves a filter's range without an address */
};

enum arm_protocol {
	PROTOCOL_ETM4,
	PROTOCOL_ETM3,
	PROTOCOL_PTM,
};

enum context_ids {
	CONTEXT_IN_CID,
	CONTEXT_IN_VMID,
	CONTEXT_NONE,
};

enum hw_id_version {
	HW_ID_NONE,
	HW_ID_MINOR_0,
	HW_ID_MINOR_1,
};

enum compression {
	COMPRESS_NONE,
	COMPRESS_TYPE_81,
	COMPRESS_TYPE_83,
};

enum info_size {
	INFO_NORMAL,
	INFO_SHORT,
	INFO_LONG,
};

enum id_field {
	ID_IN_IDENTIFIER,
	ID_IN_ID,
};

/* From CODE_JIT on, the code's bytes are needed. From CODE_KERNEL on, it runs in the kernel. */
enum code_kind {
	CODE_FILE,
	CODE_VDSO,
	CODE_JIT,
	CODE_KERNEL,
	CODE_TRAMPOLINE,
};

struct options {
	const char *output, *truth;
	char **runs;
	size_t run_count;
	enum trace_kind trace, unit;
	uint64_t seed;

	uint64_t cpus, slice, copies, threads, repeat, interrupts;
	bool per_thread, fork, exec, remap, sample_time;
	enum switch_records switches;

	enum code_kind code;
	const char *symfs, *root;
	bool no_build_ids, monotonic;

	uint64_t sync_period, fragment, drain, max_payload, overflow;
	enum snapshot_mode snapshot;
	bool no_timing;

	bool no_mtc, no_retcomp, deferred_tips, long_tnt, short_psb_ip, split_packets;
	enum cyc_mode cyc;
	enum ptwrite_mode ptwrite;
	uint64_t power, pebs, guest;
	bool event_trace;
	const char *filter, *stop;
	enum erratum erratum;

	bool with_kernel;
	bool enters_kernel;
	uint64_t signals, pauses;
	uint64_t ring;
	bool timestamps, loads;

	enum arm_protocol protocol;
	enum context_ids context_ids;
	enum hw_id_version hw_id;
	uint64_t ts_source, sink_cpus;
	uint64_t timestamp_period;
	bool sync_at_indirect, return_stack, branch_broadcast, cycle_counts;

	bool pipe, big_endian, killed, unknown_records;
	enum compression compress;
	enum info_size info;
	enum id_field id_field;
	uint64_t attr_size, samples, aux_samples;
};

/* Constant once options_parse() has returned. */
extern struct options options;

void options_parse(int argc, char **argv);

static inline bool traces_x86(void)
{
	return options.unit == TRACE_PT || options.unit == TRACE_BTS;
}
