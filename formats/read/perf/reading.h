/* The state of one read_perf(), and the parts that each turn some records into the capture. */
#pragma once

#include "formats/base/input.h"
#include "formats/read/perf/header.h"
#include "formats/read/perf/record.h"

#define KERNEL_NAME "[kernel.kallsyms]"

/* The CPU or thread that an event id was opened for. */
struct ring_owner {
	int32_t cpu, tid;
};

/* AUX records and samples come before the payloads that show what kind of rings there are. */
struct unplaced_record {
	struct aux_record record;
	uint64_t id;
	uint32_t event;
};

struct unplaced_payload {
	struct payload payload;
	uint64_t id;
	int32_t cpu;
};

struct hardware_id {
	uint64_t value, id, moment;
	int32_t cpu, tid;
	uint32_t event;
};

/* An entry of the table of build ids. */
struct listed_id {
	struct build_id id;
	uint32_t earlier; /* the one before it with its name, or NO_INDEX */
};

struct reading {
	struct capture *capture;
	struct auxflow_error *error;
	struct perf_header header;

	/* reader.c */
	struct index_map count_by_type;
	bool clock_chosen, compressed;
	bool has_rounds, is_in_round; /* there is trace since the last FINISHED_ROUND */
	uint64_t moment;              /* of the record being read */
	uint64_t last_moment;

	/* trace_setup.c */
	bool has_trace_event;
	uint32_t trace_event_type;
	bool per_thread; /* known to be */
	bool switches_by_tracepoint;
	VEC(struct hardware_id) hardware_ids;

	/* rings.c */
	struct index_map ring_by_owner, owner_by_id;
	VEC(struct ring_owner) owners;
	VEC(struct unplaced_record) unplaced_records;
	VEC(struct unplaced_payload) unplaced_payloads;

	/* code_files.c */
	struct index_map code_file_by_hash, build_id_by_name;
	VEC(struct listed_id) build_ids;
	size_t map_count;

	/* bpf_code.c */
	struct index_map bpf_code; /* gives an offset in capture.kernel_bytes */

	/* simpleperf_symbols.c */
	VEC(struct saved_file) saved_files;
	struct index_map saved_file_by_name;

	/* names.c */
	struct index_map pmu_by_type;
	VEC(const char *) pmu_names;
	uint32_t event_types_seen;
};

static inline bool begins_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* features.c */
bool read_feature(struct reading *reading, uint64_t feature, struct cursor bytes);
bool read_file_features(struct reading *reading);

/* names.c */
bool list_new_events(struct reading *reading);
bool name_pmu(struct reading *reading, uint32_t type, const char *name);
const char *pmu_name(const struct reading *reading, uint32_t type); /* or NULL */
bool name_event(struct reading *reading, uint32_t event, const char *name);
bool read_event_name(struct reading *reading, const struct record *record);
bool finish_events(struct reading *reading);

/* trace_setup.c */
bool read_auxtrace_info(struct reading *reading, const struct record *record);
bool finish_trace_setup(struct reading *reading);

/* address_filters.c */
bool read_address_filters(struct reading *reading, struct cursor text);

/* etm_setup.c */
bool read_etm_setups(struct reading *reading, struct cursor words);
bool apply_hardware_ids(struct reading *reading);

/* rings.c */
bool read_id_index(struct reading *reading, const struct record *record);
/* A record that names no CPU is from the one that its event was opened for, if any. */
int32_t cpu_of_record(const struct reading *reading, const struct record *record);
bool read_aux(struct reading *reading, const struct record *record);
bool read_auxtrace(struct reading *reading, const struct record *record);
bool read_aux_sample(struct reading *reading, const struct record *record);
bool place_in_rings(struct reading *reading);

/* spe_snapshots.c */
void unwrap_spe_snapshots(struct capture *capture);

/* spooled_trace.c */
/* Appends to the capture's temporary file, and to @payload, which ends where that file does. */
bool spool_payload(struct reading *reading, struct payload *payload, struct cursor bytes);
bool decompress_payloads(struct reading *reading);

/* code_files.c */
bool find_code_file(struct reading *reading, const struct record *record, uint32_t *index);
bool note_build_id(struct reading *reading, struct record_header header,
		   const struct map_fields *entry);
bool apply_build_ids(struct reading *reading);

/* kernel_code.c */
/* False if the record adds no code that the trace can run into. */
bool ksymbol_as_map(const struct reading *reading, const struct record *record, struct record *map);
bool read_text_poke(struct reading *reading, const struct record *record);
void order_text_pokes(struct reading *reading);

/* bpf_code.c */
bool read_bpf_programs(struct reading *reading, struct cursor *bytes);
void apply_bpf_programs(struct reading *reading);

/* simpleperf_symbols.c */
bool read_kernel_symbols(struct reading *reading, struct cursor bytes);
bool read_saved_files(struct reading *reading, struct cursor *bytes);
bool read_saved_files2(struct reading *reading, struct cursor *bytes);
bool apply_saved_files(struct reading *reading);

/* sideband.c */
bool read_sideband(struct reading *reading, const struct record *record);
bool read_sched_switch(struct reading *reading, const struct record *record);
bool complete_switches(struct reading *reading);

/* samples.c */
bool read_sample(struct reading *reading, const struct record *record);
