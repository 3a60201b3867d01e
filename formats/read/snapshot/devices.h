/* The cores and trace sources of a snapshot, each from an .ini file of its own. */
#pragma once

#include "formats/read/snapshot/ini_file.h"

/* See docs/limits.md. */
enum {
	MAX_DEVICES = 4096,
	MAX_BUFFERS = 512,
	MAX_DUMPS = 65536,
};

#define NO_SINK UINT32_MAX

/*
 * Each address space has a moment of its own, and all come before the trace. So an address that
 * two spaces fill differently is ambiguous code, like one that was mapped twice.
 */
#define FIRST_TRACE_MOMENT (MAX_DUMPS + 1)

struct snapshot {
	struct capture *capture;
	const char *folder;
	struct auxflow_error *error;
	uint64_t ini_size;
	bool is_cortex_m[MAX_DEVICES]; /* by CPU */
	int32_t core_count;
	/* By name_key(). */
	struct index_map cpu_by_name, etm_by_name, etm_by_location, ring_by_name, space_by_name;
	uint32_t space_count;
	struct index_map code_file_by_path;
};

/* The same for names that differ only in letter case. */
uint64_t name_key(const char *name);

/* The lasting path of the snapshot's file @name. */
bool snapshot_path(struct snapshot *snapshot, const char *name, const char **path);

/* Adds its memory dumps to the capture; and a trace source, with no CPU and NO_SINK so far. */
bool read_device(struct snapshot *snapshot, const struct ini_file *ini);
