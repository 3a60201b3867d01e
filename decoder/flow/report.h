/* What the trace tells besides the flow, such as a PTWRITE value or a sample. */
#pragma once

#include "auxflow.h"

enum {
	REPORT_REGISTERS = 18
};

/* The items of a PEBS record's register block. */
struct pebs_registers {
	uint32_t present; /* a bit for each */
	uint64_t values[REPORT_REGISTERS];
};

/* The rest of an SPE record. */
struct spe_details {
	const char *operation;
	uint64_t target, physical_address, source;
	uint32_t issue_latency, translation_latency;
};

struct trace_report {
	enum auxflow_report type; /* which says what `value` and `data` are */
	bool exact;               /* the trace itself states `ip` */
	uint32_t latency;
	uint64_t ip; /* or 0 */
	uint64_t value, data;
	const char *event; /* of a sample, if the recording names it */
	union {
		struct pebs_registers registers;
		struct spe_details spe;
	};
};

enum auxflow_kind report_kind(enum auxflow_report type);
