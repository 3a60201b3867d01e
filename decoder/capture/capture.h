/*
 * A capture as a reader leaves it: where the trace bytes are, how they were recorded, and the
 * sideband records, all in file order and not yet interpreted. Readers live in formats/.
 *
 * A *moment* orders sideband, AUX records and samples. It is the perf time in nanoseconds if
 * `sideband_has_time`, and else the record's number in the file. 0 is "before the recording".
 */
#pragma once

#include "auxflow.h"
#include "decoder/base/error.h"
#include "decoder/base/folder.h"
#include "decoder/base/index_map.h"
#include "decoder/base/string_pool.h"
#include "decoder/base/vec.h"

/* Refused with AUXFLOW_ERROR_LIMIT; see docs/limits.md. */
enum {
	MAX_CPUS = 8192,
	MAX_RINGS = 65536,
	MAX_MAPS = 2 << 20,
};

enum trace_pmu {
	PMU_NONE,
	PMU_INTEL_PT,
	PMU_CORESIGHT,
	PMU_INTEL_BTS,
	PMU_ARM_SPE,
	PMU_OTHER, /* `pmu_name` and `auxtrace_type` say which */
};

enum architecture {
	ARCHITECTURE_UNKNOWN,
	ARCHITECTURE_X86, /* of any width */
	ARCHITECTURE_ARM,
};

/* Counter ticks to perf time. */
struct time_conversion {
	bool valid;
	uint8_t shift;
	uint64_t multiplier, zero;
	bool wraps; /* cap_user_time_short */
	uint64_t cycles, mask;
};

static inline uint64_t ticks_to_time(const struct time_conversion *conversion, uint64_t ticks)
{
	if (conversion->wraps)
		ticks = conversion->cycles + ((ticks - conversion->cycles) & conversion->mask);
	return conversion->zero +
	       (uint64_t)((unsigned __int128)ticks * conversion->multiplier >> conversion->shift);
}

/* From @moment on, a PEBS counter in the ring of @cpu, or else of @tid, belongs to @event. */
struct counter_use {
	int32_t cpu, tid;
	uint32_t counter;
	uint32_t event; /* index into capture.events */
	uint64_t moment;
};

static inline bool same_counter(const struct counter_use *a, const struct counter_use *b)
{
	return a->cpu == b->cpu && a->tid == b->tid && a->counter == b->counter;
}

/* By ring, counter and moment. */
int compare_counter_uses(const void *left, const void *right);

/* A range of an address filter: offsets in @file, or kernel addresses if that is NULL. */
struct filter_range {
	const char *file;
	uint64_t start, size;
	bool stops; /* else only such ranges are traced */
};

/* The settings of the Intel PT event. */
struct pt_setup {
	bool branches; /* false if the code cannot be walked: branch=0 or notnt */
	bool return_compression, tsc, mtc, cyc;
	uint8_t mtc_period;
	uint32_t tsc_ctc_numerator, tsc_ctc_denominator; /* 0 if not recorded */
	uint8_t max_non_turbo_ratio;
	bool address_filters, may_filter_cr3;
	uint16_t family; /* of the recording CPU, or 0 */
	uint8_t model, stepping;
	VEC(struct filter_range) filter_ranges; /* none if they are not known */

	const struct event *only_pebs_event;  /* if just one writes its records into the trace */
	VEC(struct counter_use) counter_uses; /* sorted, and only those that change the event */
	bool counters_last_a_fragment;
};

enum etm_protocol {
	PROTOCOL_ETM3,
	PROTOCOL_PTM,
	PROTOCOL_ETM4,
	PROTOCOL_ETE,
	PROTOCOL_NO_INSTRUCTIONS, /* STM, ITM */
};

const char *protocol_name(enum etm_protocol protocol);

/* One CoreSight trace source. */
struct etm_setup {
	enum etm_protocol protocol;
	const char *name; /* in a snapshot directory; else NULL */
	int32_t cpu;
	uint8_t trace_id; /* after AUX_OUTPUT_HW_ID; 0 if it has none, as when it never traced */
	uint32_t sink;    /* trace ids are unique within one sink; 0 for all if sinks are unknown */
	bool timestamps_convert; /* ts_source is 1 */
	bool armv7;
	bool m_profile; /* a Cortex-M, which numbers its exceptions differently */
	uint32_t configr, idr0, idr1, idr2, idr8, devarch; /* ETMv4 and ETE */
	uint32_t etmcr, etmccer, etmidr;                   /* ETMv3 and PTM */
};

static inline bool etm_has_timestamps(const struct etm_setup *etm)
{
	return etm->protocol >= PROTOCOL_ETM4 ? etm->configr >> 11 & 1 : etm->etmcr >> 28 & 1;
}

enum aux_flag {
	AUX_TRUNCATED = 0x01,
	AUX_OVERWRITE = 0x02,
	AUX_PARTIAL = 0x04,
	AUX_COLLISION = 0x08,
};
#define AUX_FORMAT(flags) ((unsigned)((flags) >> 8 & 0xff))
enum {
	AUX_FORMAT_FRAMES,
	AUX_FORMAT_RAW
};

/* PERF_RECORD_AUX. */
struct aux_record {
	uint64_t offset, size, flags;
	uint64_t moment;
	uint64_t file_offset; /* of the record, or of the compressed one around it */
	int32_t cpu, tid;     /* from the trailer, or AUXFLOW_UNKNOWN */
};

/* The bytes after a PERF_RECORD_AUXTRACE, or inside a sample. */
struct payload {
	uint32_t file;        /* index into capture.files */
	uint64_t file_offset; /* of the first byte */
	uint64_t size;        /* padding included; only what the file really has */
	uint64_t offset, reference;
	uint64_t record_number; /* of the record that carries it; for dump_container() */
	bool cut_short;         /* the file ends inside it */
	/* PERF_SAMPLE_AUX: `offset` and `reference` are 0, and these describe the sample. */
	bool in_sample;
	uint64_t moment;
	int32_t tid;
};

/* One AUX ring buffer of the recording, or one buffer of a snapshot directory. */
struct ring {
	int32_t cpu;   /* AUXFLOW_UNKNOWN for a per-thread ring */
	int32_t tid;   /* AUXFLOW_UNKNOWN for a per-CPU ring */
	bool has_sink; /* else its sink is that of the CPU in each record */
	uint32_t sink;
	VEC(struct aux_record) records;
	VEC(struct payload) payloads;
};

enum file_content {
	CONTENT_TRACE,   /* nothing else: a snapshot's buffer, or what was decompressed */
	CONTENT_PERF,    /* a perf.data header and records; only ever the first file */
	CONTENT_RECORDS, /* a data.N of perf record --threads */
};

struct trace_file {
	int fd;
	const char *name;
	enum file_content content;
	uint64_t size;
};

struct build_id {
	uint8_t size; /* 0 if not recorded */
	uint8_t bytes[20];
};

/* Older perf pads short ids with zeros, as these arrays are. */
static inline bool build_ids_match(const struct build_id *a, const struct build_id *b)
{
	return !memcmp(a->bytes, b->bytes, sizeof a->bytes);
}

/* All zero if it was not recorded. */
struct inode {
	uint32_t major, minor;
	uint64_t number, generation;
};

enum code_kind {
	CODE_FILE,
	CODE_VDSO,
	CODE_ANONYMOUS, /* the memory of one process, which no file backs */
	CODE_JITDUMP,
	CODE_KERNEL,
	CODE_KERNEL_MODULE,
	/* A BPF program or a trampoline, made before the recording began or while it ran. */
	CODE_KERNEL_MADE_EARLIER,
	CODE_KERNEL_MADE_LATER,
};

enum jit_clock_state {
	JIT_CLOCK_UNASKED,
	JIT_CLOCK_WANTED,
	JIT_CLOCK_UNKNOWN,
	JIT_CLOCK_BOUNDED,
};

/* How far perf's clock is ahead of a jitdump file's, in nanoseconds. See run/trial.h. */
struct jit_clock {
	enum jit_clock_state state;
	int64_t least, most;
};

struct saved_symbol {
	uint64_t address, size;
	const char *name;
};

/* What simpleperf saved about a file. */
struct saved_file {
	size_t first_symbol, end_symbol; /* in capture.saved_symbols */
	/* The link-time `address` is at `offset` in the file, or in a module's memory. */
	bool is_placed;
	uint64_t address, offset;
};

/* A file that maps name. */
struct code_file {
	const char *name; /* as recorded */
	const char *path; /* if set, the bytes are exactly there and need not be ELF: no search */
	struct build_id build_id;
	enum code_kind kind;
	uint64_t mapped_from, mapped_until; /* the file offsets that all its maps lie between */
	/* Of its first map. */
	uint64_t moment, start, size, file_offset;
	int32_t pid;
	struct inode inode;
	struct jit_clock clock;
	bool is_contradicted; /* by the trace, with the file that it shared with its namesakes */
	struct saved_file saved;
	const uint8_t *bytes; /* all `size` of them, if the recording has them; or NULL */
	uint32_t namesakes;   /* from 1, an index into capture.namesakes; 0 if it has none */
};

enum {
	MAX_NAMESAKES = 64
};

/*
 * Files that had one path and other inodes, as on a host with containers. perf lists their build
 * ids by path alone. Beyond MAX_NAMESAKES, files are only counted.
 */
struct namesakes {
	size_t count;
	VEC(uint32_t) files;      /* indexes into capture.code_files */
	VEC(struct build_id) ids; /* in no order; one that is listed twice is here twice */
};

/* PERF_RECORD_TEXT_POKE. */
struct poke {
	uint64_t moment, address;
	size_t bytes_at; /* in capture.kernel_bytes: the old ones, then the new */
	uint16_t old_size, new_size;
};

/* Maps of the kernel apply to every process, and those of a CPU to all that it runs. */
#define PID_KERNEL (-1)
#define PID_OF_CPU(cpu) (-2 - (cpu))

enum sideband_type {
	SIDEBAND_MAP, /* executable ones only */
	SIDEBAND_COMM,
	SIDEBAND_FORK,
	SIDEBAND_EXIT,
	SIDEBAND_TRACE_START,
	SIDEBAND_SWITCH_IN,
	SIDEBAND_SWITCH_OUT,
	SIDEBAND_LOST, /* PERF_RECORD_LOST, on the ring of `cpu` or else of `tid` */
};

struct sideband {
	uint64_t moment;
	enum sideband_type type;
	int32_t pid, tid, cpu;
	union {
		struct {
			uint64_t start, size, file_offset;
			uint32_t file; /* index into capture.code_files */
		} map;
		struct {
			const char *name;
			bool exec;
		} comm;
		struct {
			int32_t parent_pid, parent_tid;
			bool inherits_maps; /* false for FORK_EXEC */
		} fork;                     /* and exit */
		struct {
			bool preempted;
			bool cpu_wide;
			/* If `cpu_wide`: who arrives at a switch-out, or left at a switch-in. */
			int32_t other_pid, other_tid;
		} context_switch;
		struct {
			uint64_t count, file_offset;
		} lost;
	};
};

/* An ordinary sample. Fields that its event does not record are 0 or AUXFLOW_UNKNOWN. */
struct sample {
	uint64_t moment, time, ip, period;
	uint64_t data_address; /* 0 is none */
	const char *detail;    /* more to show, such as decoded IBS registers; or NULL */
	int32_t pid, tid, cpu;
	uint32_t event; /* index into capture.events */
	bool exact;
};

struct event {
	const char *name;
	const char *pmu; /* or NULL */
	uint32_t type;
	uint64_t config, sample_type, period;
	bool by_frequency; /* `period` is samples a second */
	uint8_t precise;
	uint64_t samples;
};

/* A stretch of the container that could not be read. It may have held any record. */
struct damage {
	enum auxflow_cause cause; /* AUXFLOW_CAUSE_CORRUPT or AUXFLOW_CAUSE_CUT_SHORT */
	uint64_t moment;          /* of the last good record before it */
	uint64_t file_offset, size;
};

struct record_count {
	const char *name; /* perf's, without PERF_RECORD_ */
	uint64_t count;
};

struct capture {
	const char *name;                  /* as the user gave it, for messages */
	const char *container;             /* such as "perf.data, pipe layout, compressed" */
	const char *kcore_dir;             /* the folder that perf record --kcore made, or NULL */
	const char *folder;                /* the one that holds the recording, or NULL */
	const char *host, *kernel_release; /* of the recording machine, or NULL */
	uint64_t written_at; /* when its file last changed, as modified_at() gives it */
	enum architecture architecture;
	bool by_simpleperf;
	bool has_unlisted_sources; /* its frames are known to hold more than `etms` */
	bool is_bare;              /* it is only trace, which the user described */

	enum trace_pmu pmu;
	const char *pmu_name; /* or NULL */
	uint32_t auxtrace_type;
	bool snapshot_mode, traces_kernel;
	bool excludes_user, excludes_hypervisor;
	struct pt_setup pt;
	bool spe_timestamps;
	VEC(struct etm_setup) etms;
	struct time_conversion time_conversion;

	struct unpacked_archive unpacked; /* the tar file that it came from */
	VEC(struct trace_file) files;
	VEC(struct ring) rings;

	bool sideband_has_time;
	bool sideband_on_trace_clock; /* it has time, and no -k chose another clock */
	VEC(struct sideband) sideband;
	VEC(struct code_file) code_files;
	VEC(struct namesakes) namesakes;
	VEC(struct saved_symbol) saved_symbols;
	const char *kallsyms;      /* its text, if the recording has it; or NULL */
	bool may_lack_maps;        /* records were lost */
	VEC(struct poke) pokes;    /* in time order */
	VEC(uint8_t) kernel_bytes; /* of pokes and BPF programs */
	VEC(struct sample) samples;
	VEC(struct damage) damage;

	VEC(struct event) events;
	VEC(struct record_count) record_counts;
	VEC(const char *) warnings;

	struct string_pool strings; /* has every string above */
};

/* Else it is a snapshot directory or a bare buffer. */
static inline bool capture_is_perf(const struct capture *capture)
{
	return capture->files.count && capture->files.items[0].content == CONTENT_PERF;
}

static inline const uint8_t *poke_old_bytes(const struct capture *capture, const struct poke *poke)
{
	return capture->kernel_bytes.items + poke->bytes_at;
}

static inline const uint8_t *poke_new_bytes(const struct capture *capture, const struct poke *poke)
{
	return poke_old_bytes(capture, poke) + poke->old_size;
}

/* Note something odd, once. */
PRINTF_LIKE(2, 3) bool capture_warn(struct capture *capture, const char *format, ...);

/* Also closes the files. Readers start from all zero, and this cleans up after them. */
void capture_deinit(struct capture *capture);
