/* The dispatch table: all that differs between the kernel's trace drivers. */
#pragma once

#include "decoder/input/stream.h"

/* Where a flag puts its loss, as seen from the record's bytes. */
enum loss_side {
	LOSS_BEFORE = 1,
	LOSS_INSIDE = 2, /* nothing tells where, and the bytes are read as if they were whole */
	LOSS_AFTER = 4,
	LOSS_UNEXPECTED = 8, /* the driver never sets the flag */
};

/* TRUNCATED, PARTIAL and COLLISION. OVERWRITE only changes how a record names its bytes. */
enum {
	LOSS_FLAGS = 3
};

/* How many bytes at the start of @newer the end of @older already has. False with errno set. */
typedef bool overlap_finder(const struct extent *older, const struct extent *newer,
			    uint64_t *overlap);

struct driver {
	const char *name;
	enum trace_pmu pmu;
	unsigned format;
	unsigned loss[LOSS_FLAGS]; /* sets of enum loss_side */
	enum stream_kind kind;     /* with `has_sources`, each source's protocol decides */
	bool x86;

	bool continues;   /* a fragment goes on where the last ended; else decoding starts anew */
	bool has_sources; /* the capture describes each CPU's trace unit */
	bool has_frames;  /* its sink is shared, and drained by whichever ring uses it last */
	bool needs_switches; /* only the switch records say whose trace it is */
	bool needs_arrivals; /* a CPU's trace is of no use where its other records are cut off */

	bool pads; /* between fragments it may write zeros or `filler` */
	uint8_t filler;
	bool skips;           /* between fragments it may leave ring space out */
	bool zeros_are_trace; /* so padding would complete a cut packet */
	unsigned record_size; /* if not 0, its trace is such records, and no offsets are exact */
	overlap_finder *find_overlap; /* if not NULL, its snapshots have no offsets */

	const char *library;       /* the second engine, or NULL */
	bool (*has_library)(void); /* NULL if it is always there */
};

/* NULL for a format byte that the PMU does not have. Every PMU with a driver has format 0. */
const struct driver *find_driver(enum trace_pmu pmu, unsigned format);

/* For a ring whose records state none. With @no_frames, one that has none. */
const struct driver *default_driver(const struct capture *capture, bool no_frames);

/* For people. @formats has a bit for the format of each driver that made trace. */
const char *trace_name(enum trace_pmu pmu, unsigned formats);

/* Fails, with what to do, unless the capture has trace of a PMU that has a driver here. */
bool check_pmu(const struct capture *capture, struct auxflow_error *error);
