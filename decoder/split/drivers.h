/* From an AUX record's PMU, format byte and flags to a driver, and to what was lost around it. */
#pragma once

#include "decoder/capture/capture.h"

enum driver {
	DRIVER_INTEL_PT,
	DRIVER_ETR,
	DRIVER_TRBE,
	DRIVER_BTS,
	DRIVER_SPE,
	DRIVER_UNKNOWN
};

enum loss_side {
	LOSS_BEFORE,
	LOSS_INSIDE,
	LOSS_AFTER,
	LOSS_SIDES
};

/* The flags that report a loss. */
enum {
	LOSS_FLAGS = 3
};

struct verdict {
	struct {
		enum auxflow_cause cause;
		bool at[LOSS_SIDES];
	} losses[LOSS_FLAGS];
	const char *unexpected_flag; /* one that this driver never sets, or NULL */
};

/* DRIVER_UNKNOWN for a format byte that the PMU does not have. */
enum driver dispatch_driver(enum trace_pmu pmu, unsigned format);
const char *driver_name(enum driver driver);
/* Whether a fragment goes on where the last one ended, or needs a decoder that starts anew. */
bool driver_continues(enum driver driver);

struct verdict dispatch_flags(enum driver driver, const struct aux_record *record);

/* Fails, with what to do, unless the capture has trace of a PMU that has a driver here. */
bool dispatch_check_pmu(const struct capture *capture, struct auxflow_error *error);
