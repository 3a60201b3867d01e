/*
 * auxflow: Intel PT and Arm CoreSight trace to the exact instruction flow.
 *
 *	code = auxflow_code_create(symfs, symfs_count, &error);
 *	capture = auxflow_open("perf.data", code, &error);
 *	summary = auxflow_read(capture, &options, on_records, context, &error);
 *
 * A call that fails returns NULL or false and fills in its `error`. Lost or damaged trace is no
 * failure: it arrives as a gap with a cause. Any call with an `error` can fail with
 * AUXFLOW_ERROR_MEMORY, and any with a struct that begins with `size` with AUXFLOW_ERROR_OPTION.
 * Comments name the other errors by their last word. NULL for such a struct gives the defaults.
 *
 * The library keeps no pointer that it is given past the call, except a feed's callbacks and their
 * context, and closes no file. Every function that frees accepts NULL. See docs/library.md.
 *
 * Threads may share an auxflow_code and an auxflow_capture. Callbacks may come from any of the
 * decoding threads, but one at a time and in order.
 *
 * Names (threads, files, symbols) are bytes from the capture. Pass them through auxflow_escape()
 * before showing them. They stay valid until the capture is closed, as do its warnings. Strings
 * from calls that take no capture are constants.
 */
#ifndef AUXFLOW_H
#define AUXFLOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/** A CPU, process or thread that the capture does not name. */
#define AUXFLOW_UNKNOWN (-1)

const char *auxflow_version(void);

/* ---- Errors ---- */

enum auxflow_status {
	AUXFLOW_OK,
	AUXFLOW_ERROR_READ,        /* the input cannot be opened or read */
	AUXFLOW_ERROR_NOT_CAPTURE, /* it is some other kind of file */
	AUXFLOW_ERROR_DAMAGED,     /* it is a capture, but too little of it is left */
	AUXFLOW_ERROR_NO_TRACE,    /* it is a recording without hardware trace */
	AUXFLOW_ERROR_UNSUPPORTED,
	AUXFLOW_ERROR_LIMIT, /* the input is past a limit in docs/limits.md */
	AUXFLOW_ERROR_MEMORY,
	AUXFLOW_ERROR_OPTION,
	AUXFLOW_ERROR_WRITE,
	AUXFLOW_ERROR_STOPPED, /* a callback returned false, or the output's reader went away */
};

struct auxflow_error {
	enum auxflow_status status;
	char message[1024]; /* the file, the cause and what to do; not escaped */
};

/* ---- Code ---- */

/** Where code files are found, and all that was learned from them. Captures can share one. */
struct auxflow_code;

/**
 * Code is looked for under each of the @symfs folders in turn, then in the places that
 * docs/code.md lists, and the first file that fits is used. The search reads HOME,
 * PERF_BUILDID_DIR and DEBUGINFOD_URLS from the environment. An archive among @symfs is
 * unpacked under TMPDIR until the store goes. Errors, for those: READ, DAMAGED, UNSUPPORTED, LIMIT.
 */
struct auxflow_code *auxflow_code_create(const char *const *symfs, size_t symfs_count,
					 struct auxflow_error *error);

/**
 * Name the kernel for captures that have no copy of kcore, before any is opened. Either can be
 * NULL. A vmlinux lacks what the kernel patched at boot, so its flow can have gaps. Errors: READ.
 */
bool auxflow_code_set_kernel(struct auxflow_code *code, const char *vmlinux, const char *kallsyms,
			     struct auxflow_error *error);

/**
 * The bytes that @code holds. It only grows: to bound it, give later captures a new one. It is
 * SIZE_MAX once @code has run out of memory or descriptors, after which all calls that use it fail.
 */
size_t auxflow_code_memory(const struct auxflow_code *code);

/** Captures and feeds keep @code alive until they are closed or destroyed. */
void auxflow_code_release(struct auxflow_code *code);

enum auxflow_file_state {
	AUXFLOW_FILE_FOUND,
	AUXFLOW_FILE_MISSING,
	AUXFLOW_FILE_WRONG_BUILD_ID,
	AUXFLOW_FILE_WRONG_ARCHITECTURE,
	AUXFLOW_FILE_CHANGED, /* it has no build id to compare, but other signs speak against it */
	AUXFLOW_FILE_UNREADABLE,
};

const char *auxflow_file_state_name(enum auxflow_file_state state);

struct auxflow_file {
	const char *name; /* as recorded */
	const char *path; /* the file that is used, or the first that was refused, or NULL */
	enum auxflow_file_state state;
	uint64_t gaps; /* how often the flow ran into it and could not go on */
	/* Why `path` was refused, as in "is for another architecture", or could not be checked; or
	 * NULL. */
	const char *reason;
};

/* ---- Captures ---- */

struct auxflow_capture;

/**
 * Whether @path begins like a capture, or is an archive that holds one or is too damaged to tell.
 * It is meant for searching, and reads only a few bytes of all but tar files.
 */
bool auxflow_is_capture(const char *path);

/** Whether @path begins like a compressed file or a tar file, which is unpacked under TMPDIR. */
bool auxflow_is_archive(const char *path);

/**
 * Open a perf.data file or directory, an OpenCSD snapshot directory, an archive of one, or "-" for
 * standard input. A recording without trace opens too; decoding it fails with NO_TRACE. The files
 * stay open, and must not change, until auxflow_close(). Errors: READ, NOT_CAPTURE, DAMAGED,
 * UNSUPPORTED, LIMIT.
 */
struct auxflow_capture *auxflow_open(const char *path, struct auxflow_code *code,
				     struct auxflow_error *error);

/** Keeps what is listed. An empty list keeps everything. */
struct auxflow_ids {
	const int32_t *ids;
	size_t count;
};

enum auxflow_raw {
	AUXFLOW_RAW_NONE, /* the input is a capture, as for auxflow_open() */
	AUXFLOW_RAW_PT,
	AUXFLOW_RAW_ETR,  /* ETMv4 or ETE in formatter frames */
	AUXFLOW_RAW_TRBE, /* the same without frames */
	AUXFLOW_RAW_SPE,
	/* The packets of one source, and the same in frames. Of these, a feed takes Cortex-M's
	 * ETMv4. */
	AUXFLOW_RAW_ETM3,
	AUXFLOW_RAW_PTM,
	AUXFLOW_RAW_CORTEX_M,
	AUXFLOW_RAW_ETR_ETM3,
	AUXFLOW_RAW_ETR_PTM,
	AUXFLOW_RAW_ETR_CORTEX_M,
};

/**
 * Code at an address: @size bytes of the file from @offset. With a @size of 0 it is the whole file,
 * or an ELF file's code, moved so that its lowest segment is at @address unless that is 0.
 */
struct auxflow_image {
	const char *path;
	uint64_t address, offset, size;
};

/** What an input does not say about itself. Set `size`. Zero is every other field's default. */
struct auxflow_input {
	size_t size;
	enum auxflow_raw raw;
	const struct auxflow_image *images;
	size_t image_count;
	struct {
		uint16_t family;
		uint8_t model, stepping;
	} cpu; /* for PT errata */
	struct auxflow_ids
		trace_ids; /* in a bare ETR buffer; by default those that it begins with */
	struct {
		uint32_t configr, idr0, idr1, idr2, idr8, devarch;
		uint32_t etmcr, etmccer, etmidr; /* ETMv3 and PTM */
		uint32_t reserved;
	} etm; /* for bare Arm buffers; docs/trace-kinds.md has the defaults */
};

/**
 * Like auxflow_open(), but it also takes a bare trace buffer, and code by address. An empty buffer
 * fails with NO_TRACE.
 */
struct auxflow_capture *auxflow_open_input(const char *path, const struct auxflow_input *input,
					   struct auxflow_code *code, struct auxflow_error *error);
/** No other call on @capture may be running. */
void auxflow_close(struct auxflow_capture *capture);

/**
 * What was odd about the container, one sentence each. NULL past the last. Decoding can add more,
 * for a debug file or a library that it could not load.
 */
const char *auxflow_warning(const struct auxflow_capture *capture, size_t index);

/** Look for the capture's code file number @index. False past the last. */
bool auxflow_find_file(struct auxflow_capture *capture, size_t index, struct auxflow_file *file);

/**
 * Copy the capture and the code that can be found for it into the new folder @folder, which then
 * opens as a capture anywhere. Nothing is left if it fails. Errors: READ, WRITE, and UNSUPPORTED
 * for a bare buffer, images, or a snapshot that names files outside itself.
 */
bool auxflow_pack(struct auxflow_capture *capture, const char *folder, struct auxflow_error *error);

enum auxflow_syntax {
	AUXFLOW_TEXT,
	AUXFLOW_CSV,
	AUXFLOW_JSON, /* JSON Lines where there are many rows */
};

/**
 * Write what was recorded and which code it needs, as text or JSON, and flush @out. Decodes
 * nothing. Errors: WRITE, or STOPPED for a closed pipe.
 */
bool auxflow_describe(struct auxflow_capture *capture, enum auxflow_syntax syntax, FILE *out,
		      struct auxflow_error *error);

/** List the records and packets with their file offsets, past any damage. Errors: those, READ. */
bool auxflow_dump(struct auxflow_capture *capture, FILE *out, struct auxflow_error *error);

/**
 * Write @name so that it stays text: control bytes as \xNN for AUXFLOW_TEXT, a field for
 * AUXFLOW_CSV, a string with its quotes for AUXFLOW_JSON.
 */
void auxflow_escape(const char *name, enum auxflow_syntax syntax, FILE *out);

/* ---- The flow ---- */

/** How a run of instructions ends, or what a record is instead. */
enum auxflow_kind {
	AUXFLOW_KIND_NONE, /* no branch was taken */
	AUXFLOW_KIND_JUMP,
	AUXFLOW_KIND_CONDITIONAL,
	AUXFLOW_KIND_CALL,
	AUXFLOW_KIND_RETURN,
	AUXFLOW_KIND_SYSCALL, /* or any other instruction that enters a higher privilege */
	AUXFLOW_KIND_SYSRET,  /* or any other that returns from one */
	/* The rest hold no instructions. */
	AUXFLOW_KIND_BEGIN,     /* tracing starts at `to` */
	AUXFLOW_KIND_END,       /* tracing stops before `ip` */
	AUXFLOW_KIND_INTERRUPT, /* or exception, taken before `ip` */
	AUXFLOW_KIND_ABORT,     /* a transaction is rolled back before `ip` */
	AUXFLOW_KIND_GAP,
	AUXFLOW_KIND_SWITCH, /* the thread leaves its CPU */
	AUXFLOW_KIND_SAMPLE,
	/* These, and some samples, are reports: see enum auxflow_report. */
	AUXFLOW_KIND_PTWRITE,
	AUXFLOW_KIND_POWER,
	AUXFLOW_KIND_EVENT,
	AUXFLOW_KIND_TRANSACTION,
	AUXFLOW_KIND_CYCLES,
	AUXFLOW_KIND_COUNT
};

/** What the trace tells besides the flow. The comments give its `value` and `data`. */
enum auxflow_report {
	AUXFLOW_REPORT_NONE,
	AUXFLOW_REPORT_PTWRITE,    /* the operand; its size in bytes */
	AUXFLOW_REPORT_MWAIT,      /* the packet's payload, as for the next three */
	AUXFLOW_REPORT_PWRE,       /* the core goes to sleep */
	AUXFLOW_REPORT_EXSTOP,     /* execution stops */
	AUXFLOW_REPORT_PWRX,       /* the core wakes */
	AUXFLOW_REPORT_EVENT,      /* Event Trace: the type; the vector */
	AUXFLOW_REPORT_EVENT_DATA, /* for the event that follows: the type; the data */
	AUXFLOW_REPORT_TRACE_STOP, /* the flow reached a stop filter */
	AUXFLOW_REPORT_TSX_BEGIN,  /* an enum auxflow_outcome */
	AUXFLOW_REPORT_TSX_COMMIT,
	AUXFLOW_REPORT_CYCLES, /* the cycles that the instructions before it took; their number */
	AUXFLOW_REPORT_PEBS,   /* a bit for each counter; the data address */
	AUXFLOW_REPORT_SPE,    /* the events packet; the data address */
	AUXFLOW_REPORT_INTERRUPT_FLAG, /* its new value; where the branch that set it leads, or 0 */
	AUXFLOW_REPORT_COUNT
};

/** How a transaction is going to end. */
enum auxflow_outcome {
	AUXFLOW_OUTCOME_UNKNOWN,
	AUXFLOW_OUTCOME_COMMITS,
	AUXFLOW_OUTCOME_ABORTS,
};

/** Why the flow has a hole. */
enum auxflow_cause {
	AUXFLOW_CAUSE_TRUNCATED,    /* the AUX buffer was full */
	AUXFLOW_CAUSE_PARTIAL,      /* tracing was off somewhere inside a fragment */
	AUXFLOW_CAUSE_COLLISION,    /* the trace buffer wrapped while the CPU ran on */
	AUXFLOW_CAUSE_OVERFLOW,     /* the hardware dropped packets */
	AUXFLOW_CAUSE_MISSING_CODE, /* no file has the code that ran */
	AUXFLOW_CAUSE_WRONG_CODE,   /* the trace contradicts the code */
	AUXFLOW_CAUSE_CORRUPT,      /* the bytes are no valid packets or records */
	AUXFLOW_CAUSE_UNSUPPORTED,
	AUXFLOW_CAUSE_OVERWRITTEN,      /* a snapshot ring had moved on */
	AUXFLOW_CAUSE_LOST_RECORDS,     /* the recorder dropped records that describe the trace */
	AUXFLOW_CAUSE_NO_PAYLOAD,       /* an AUX record names bytes that the file lacks */
	AUXFLOW_CAUSE_CUT_SHORT,        /* the file or a fragment ends too early */
	AUXFLOW_CAUSE_NO_SYNC,          /* trace before the first sync point cannot be read */
	AUXFLOW_CAUSE_AMBIGUOUS_CODE,   /* two maps could apply, and nothing decides */
	AUXFLOW_CAUSE_AMBIGUOUS_THREAD, /* nothing decides which thread ran, or when */
	AUXFLOW_CAUSE_UNTRACED,         /* a thread comes back where it cannot have got to */
	AUXFLOW_CAUSE_COUNT
};

const char *auxflow_kind_name(enum auxflow_kind kind);
const char *auxflow_report_name(enum auxflow_report report);
const char *auxflow_cause_name(enum auxflow_cause cause);
/** What happened, in a few words. */
const char *auxflow_cause_meaning(enum auxflow_cause cause);
/** What to change so that it does not happen again. */
const char *auxflow_cause_advice(enum auxflow_cause cause);

/** A straight run of instructions and the way out of it, or an event between two runs. */
struct auxflow_record {
	uint64_t time; /* nanoseconds, or 0 where the trace has no time */
	uint64_t ip;   /* of the first instruction */
	uint64_t to;   /* where the flow goes next, or 0 if it leaves what is traced */
	int32_t cpu, pid, tid;
	uint16_t size; /* bytes of code */
	uint8_t instructions;
	uint8_t kind; /* enum auxflow_kind */
	union {
		uint8_t last_size; /* runs: the last instruction is at ip + size - last_size */
		bool preempted;    /* AUXFLOW_KIND_SWITCH */
		bool exact;        /* AUXFLOW_KIND_SAMPLE: `ip` caused the event */
		struct {
			uint64_t end_time;
			uint64_t file_offset;
			enum auxflow_cause cause;
		} gap;
		struct {
			bool exact;       /* the same as above */
			uint8_t type;     /* enum auxflow_report; none for an ordinary sample */
			uint32_t latency; /* of a sample, in cycles; or 0 */
			uint64_t value, data;
		} report;
	};
};

/* ---- Decoding ---- */

enum auxflow_engine {
	AUXFLOW_ENGINE_FAST,
	AUXFLOW_ENGINE_LIBRARY, /* libipt or OpenCSD decodes everything */
};

/** The CPUs available to the process: what a `jobs` of 0 stands for. */
unsigned auxflow_default_jobs(void);

/** Set `size` to sizeof the struct. Zero is the default of every other field. */
struct auxflow_options {
	size_t size;
	unsigned jobs; /* threads, or 0 for the CPUs available. Results never depend on it */
	enum auxflow_engine engine;
	struct auxflow_ids tids, pids, cpus;
	const char *const *comms;
	size_t comm_count;
	uint64_t time_start, time_end; /* nanoseconds, both included; an end of 0 is open */
	uint64_t last;                 /* only the last so many lines or runs of each thread */
	/** Told now and then how many of the trace bytes are done. False stops the run. */
	bool (*progress)(void *context, uint64_t done, uint64_t total);
	void *progress_context;
	const char *function; /* keep only what runs inside this function and its callees */
	bool no_inline;       /* inlined functions are no frames of call stacks */
	bool start_is_relative, end_is_relative; /* that time counts from auxflow_start_time() */
};

enum auxflow_ending {
	AUXFLOW_ENDING_UNKNOWN, /* the capture has no records of this thread */
	AUXFLOW_ENDING_EXITED,
	AUXFLOW_ENDING_RUNNING, /* it was still alive when the recording stopped */
};

struct auxflow_thread {
	int32_t pid, tid;
	const char *comm; /* its last name, or "" */
	uint64_t instructions;
	uint64_t preempted, blocked; /* switch-outs of each kind */
	enum auxflow_ending ending;
	bool ends_in_gap; /* its last traced instructions are followed by a gap */
};

struct auxflow_function {
	const char *name; /* NULL for all the code of the file that has no symbol */
	const char *file;
	uint64_t instructions;
};

/** Room for later versions' causes and reports, so that the fields after them stay in place. */
#define AUXFLOW_MOST_CAUSES 32
#define AUXFLOW_MOST_REPORTS 32

/** What a run decoded and what it could not, after the filters. */
struct auxflow_summary {
	const char *trace; /* such as "Intel PT" or "CoreSight ETR and TRBE" */
	uint64_t instructions;
	uint64_t first_time, last_time; /* nanoseconds, or 0 */
	struct {
		uint64_t truncated, overwrite, partial, collision;
	} aux_flags; /* AUX records in the whole capture */
	uint64_t gaps[AUXFLOW_MOST_CAUSES];
	struct {
		uint64_t total; /* fast + library + undecoded */
		uint64_t fast, library, undecoded;
		/* These add up to `undecoded`. */
		uint64_t by_cause[AUXFLOW_MOST_CAUSES];
		uint64_t excluded;        /* skipped because of a filter */
		uint64_t no_instructions; /* from sources such as STM */
		/* Not in `total`: bytes that an earlier snapshot already had. */
		uint64_t repeated;
	} trace_bytes;
	const struct auxflow_thread *threads; /* by pid, then tid */
	size_t thread_count;
	const struct auxflow_function *functions; /* hottest first; from auxflow_count() only */
	size_t function_count;
	const struct auxflow_file *files; /* those that caused gaps, worst first */
	size_t file_count;
	uint64_t reports[AUXFLOW_MOST_REPORTS];
	uint64_t cycles, timed_instructions; /* the sums of all AUXFLOW_REPORT_CYCLES */
	/* auxflow_cause_advice(), with the options of the capture's recorder. */
	const char *advice[AUXFLOW_MOST_CAUSES];
	/* All times and durations count ticks of a rate that is not known, and no nanoseconds. */
	bool time_in_ticks;
	/* Those that were used although neither a build id nor an inode confirms them. */
	const struct auxflow_file *unchecked_files;
	size_t unchecked_file_count;
};

/** A summary's arrays last until this, but the names in them only as long as the capture. */
void auxflow_summary_free(struct auxflow_summary *summary);

/**
 * Count the flow without putting it in order. This is by far the fastest call.
 *
 * Errors, of this and all other calls that decode a capture: NO_TRACE; UNSUPPORTED for a PMU,
 * format byte or engine; OPTION for a filter that does not apply; READ; LIMIT; STOPPED by a
 * callback. The capture stays usable.
 */
struct auxflow_summary *auxflow_count(struct auxflow_capture *capture,
				      const struct auxflow_options *options,
				      struct auxflow_error *error);

/**
 * When the trace starts: the `first_time` of a summary without filters. It decodes little. Errors:
 * those above, and OPTION for a trace without time.
 */
bool auxflow_start_time(struct auxflow_capture *capture, uint64_t *time,
			struct auxflow_error *error);

/** Takes the next @count records, which it must not keep. False stops the run. */
typedef bool auxflow_records_callback(void *context, const struct auxflow_record *records,
				      size_t count);

/** Deliver the flow in batches: in time order, and each thread's in the order it ran. */
struct auxflow_summary *auxflow_read(struct auxflow_capture *capture,
				     const struct auxflow_options *options,
				     auxflow_records_callback *callback, void *context,
				     struct auxflow_error *error);

/**
 * Up to 16 decisions' worth of flow, in the decoder's own form. The same flow mostly comes as the
 * same bytes, so a program can hash or count paths and expand each only once. The bytes mean
 * something only for the capture that gave them, until it is closed.
 */
struct auxflow_path {
	uint64_t opaque[3];
};

/** Flow with one time and thread, or one gap, switch, sample or report. */
struct auxflow_span {
	struct auxflow_record record; /* for flow, AUXFLOW_KIND_NONE and no addresses */
	uint64_t instructions;
	const struct auxflow_path *paths;
	size_t path_count;
};

/** Takes the next @count spans. It may copy paths, but must keep no pointer. False stops the run.
 */
typedef bool auxflow_spans_callback(void *context, const struct auxflow_span *spans, size_t count);

/** Like auxflow_read(), but the flow is left as paths, which is several times faster. */
struct auxflow_summary *auxflow_read_spans(struct auxflow_capture *capture,
					   const struct auxflow_options *options,
					   auxflow_spans_callback *callback, void *context,
					   struct auxflow_error *error);

#define AUXFLOW_PATH_RECORDS 256

/**
 * Put the records that auxflow_read() gives for @path in @records, without time and thread, and
 * return how many. It cannot fail, and any thread may call it, also inside the callback.
 */
size_t auxflow_path_records(const struct auxflow_capture *capture, const struct auxflow_path *path,
			    struct auxflow_record records[AUXFLOW_PATH_RECORDS]);

enum auxflow_show {
	AUXFLOW_SHOW_BRANCHES,
	AUXFLOW_SHOW_INSTRUCTIONS,
	AUXFLOW_SHOW_GAPS,
	AUXFLOW_SHOW_CALLS,
};

/** See docs/exports.md. */
enum auxflow_format {
	AUXFLOW_FORMAT_FLOW, /* text, as `show`, `syntax` and `fields` say */
	AUXFLOW_FORMAT_AUTOFDO,
	AUXFLOW_FORMAT_LLVM_PROFGEN,
	AUXFLOW_FORMAT_BOLT,
	AUXFLOW_FORMAT_LCOV,
	AUXFLOW_FORMAT_DRCOV,
	AUXFLOW_FORMAT_FOLDED,
	AUXFLOW_FORMAT_FLAMEGRAPH,
	AUXFLOW_FORMAT_PERFETTO,
	AUXFLOW_FORMAT_LATENCY, /* of all functions, or in detail of the options' `function` */
	AUXFLOW_FORMAT_STACK,   /* each thread's backtrace: at its end, the options' `time_end`, or
				   `at` */
	AUXFLOW_FORMAT_PPROF,
	AUXFLOW_FORMAT_CALLGRIND,
	AUXFLOW_FORMAT_COUNT
};

const char *auxflow_format_name(enum auxflow_format format);
/** What its files end in, with the dot. */
const char *auxflow_format_extension(enum auxflow_format format);

/** What puts functions and calls in order. Without time, instructions stand in for it. */
enum auxflow_rank {
	AUXFLOW_RANK_TIME, /* on and off the CPU */
	AUXFLOW_RANK_CPU,
	AUXFLOW_RANK_SELF, /* on the CPU, and not in a callee */
	AUXFLOW_RANK_INSTRUCTIONS,
};

/** Set `size` to sizeof the struct. Zero is the default of every other field. */
struct auxflow_output {
	size_t size;
	enum auxflow_show show;
	enum auxflow_syntax syntax;
	const char *fields; /* comma-separated names, or NULL for the default layout */
	bool compress;      /* zstd */
	enum auxflow_format format;
	const char *binary;     /* profiles and coverage: its path or name; NULL for the only one */
	bool from_load_base;    /* AutoFDO up to 0.19: count from the first PT_LOAD, not the file */
	bool by_time;           /* folded stacks and flame graphs: not by instructions */
	uint64_t min_duration;  /* timelines and call trees: leave out calls of fewer nanoseconds */
	uint64_t depth;         /* call trees: only so many levels; 0 for all */
	uint64_t top;           /* latency: so many functions, or calls of one; 0 for all, or 5 */
	enum auxflow_rank rank; /* latency */
	const char *at;         /* backtraces: where a FUNCTION or FILE:LINE was last reached */
	const char *title;      /* flame graphs; NULL names the capture */
	bool inverted;          /* flame graphs: they open with callees before callers */
	bool contexts;          /* llvm-profgen: a profile for each call stack */
	const char
		*capture_words; /* latency: what names the capture in the commands that it prints */
};

/** Whether auxflow_export() would accept @output. */
bool auxflow_output_check(const struct auxflow_output *output, struct auxflow_error *error);

/**
 * Write the flow to @fd. Further errors: WRITE, or STOPPED for a closed pipe if SIGPIPE is ignored.
 * After any failure, what was written is not to be used.
 */
struct auxflow_summary *auxflow_export(struct auxflow_capture *capture,
				       const struct auxflow_options *options,
				       const struct auxflow_output *output, int fd,
				       struct auxflow_error *error);

/** What auxflow_export() would write for one binary. Later versions can add fields. */
struct auxflow_profile {
	const char *binary;   /* as recorded */
	const char *build_id; /* in hex, or "" */
	const void *bytes;
	size_t size;
	const char *problem; /* why this binary can have none; else NULL */
};

/** It must not keep @profile. False stops the run. */
typedef bool auxflow_profile_callback(void *context, const struct auxflow_profile *profile);

/** Count once, and make a compiler profile or coverage of each binary that ran. */
struct auxflow_summary *auxflow_export_each(struct auxflow_capture *capture,
					    const struct auxflow_options *options,
					    const struct auxflow_output *output,
					    auxflow_profile_callback *callback, void *context,
					    struct auxflow_error *error);

/**
 * Write to @fd how each function's instructions differ between two captures: as text or JSON, or
 * with AUXFLOW_FORMAT_FLAMEGRAPH as that. With the options' `function`, it is only what runs inside
 * that, and where its flows first part. The options apply to both captures. On success, @summaries
 * gets theirs, to free. Errors: those of auxflow_export().
 */
bool auxflow_diff(struct auxflow_capture *before, struct auxflow_capture *after,
		  const struct auxflow_options *options, const struct auxflow_output *output,
		  int fd, struct auxflow_summary *summaries[2], struct auxflow_error *error);

/** perf script's options; see docs/script.md. Set `size`. Zero is every other field's default. */
struct auxflow_script {
	size_t size;
	const char *itrace;
	const char *const *fields; /* the value of each -F, in order */
	size_t field_count;
	unsigned file_width; /* the least, for the names of code files */
	bool nanoseconds;
	bool disassembles; /* the insn field shows assembly, not bytes */
	bool switch_events, mmap_events, task_events;
	const char *time_percent;   /* such as "10%/2" or "0%-10%,30%-40%" */
	const char *graph_function; /* names, with commas between them */
	bool no_itrace;             /* only samples and records: the summary is then empty */
	bool relative_time, delta_time;
};

/** Whether auxflow_script() would accept @script. */
bool auxflow_script_check(const struct auxflow_script *script, struct auxflow_error *error);

/** Whether auxflow_script() stands in for perf script on @capture: for Intel PT and CoreSight. */
bool auxflow_script_takes(const struct auxflow_capture *capture);

/** Like auxflow_export(), but in the text of perf script. */
struct auxflow_summary *auxflow_script(struct auxflow_capture *capture,
				       const struct auxflow_options *options,
				       const struct auxflow_script *script, int fd,
				       struct auxflow_error *error);

/**
 * Add up AutoFDO, llvm-profgen or BOLT profiles of one build, folded stacks or lcov files, and
 * write the sum to @fd. Errors: those of writing, READ, DAMAGED, and UNSUPPORTED for files that do
 * not go together.
 */
bool auxflow_merge(const char *const *paths, size_t count, int fd, struct auxflow_error *error);

struct auxflow_verdict {
	const char *library;   /* "libipt" or "OpenCSD" */
	uint64_t instructions; /* on which both engines agree */
	uint64_t unchecked;    /* decoded by the fast engine where the library is known not to */
	bool differs;
	char difference[1024]; /* the first one: where it is and what each engine says */
};

/** Decode with both engines and compare. A difference is a result, not an error. */
bool auxflow_verify(struct auxflow_capture *capture, const struct auxflow_options *options,
		    struct auxflow_verdict *verdict, struct auxflow_error *error);

/* ---- Tallies: counts by function, line, branch or instruction ---- */

/** Adds up one capture or many. It serves one thread at a time, and keeps its own names. */
struct auxflow_tally;

/** What gets a row. The comments name the fields that tell rows apart, besides `binary`. */
enum auxflow_by {
	AUXFLOW_BY_FUNCTION, /* function */
	AUXFLOW_BY_LINE,     /* file and line; without those, function */
	AUXFLOW_BY_BRANCH,   /* address */
	AUXFLOW_BY_FILE,     /* file */
	AUXFLOW_BY_BINARY,
	AUXFLOW_BY_INSTRUCTION, /* address; all those of one function, also if they never ran */
};

/** Set `size` to sizeof the struct. Zero is the default of every other field. */
struct auxflow_tally_options {
	size_t size;
	enum auxflow_by by;
	bool own_lines;       /* by instruction: fill in `own_file` and `own_line` */
	const char *function; /* by instruction: a name as for auxflow_options */
};

/** Sums over SPE's samples. */
struct auxflow_samples {
	uint64_t count;
	uint64_t latency; /* in cycles */
	uint64_t l1_misses, llc_misses, tlb_misses, mispredictions;
};

/** Where a branch led. */
struct auxflow_target {
	const char *binary, *function;
	uint64_t address, offset;
	uint64_t count;
};

/** What does not apply or is not known is NULL or 0. Later versions can add fields. */
struct auxflow_row {
	const char *binary;   /* the code file, as recorded */
	const char *function; /* of a line, the one that ran most of it */
	uint64_t address;     /* as linked; for kcore and a JIT's code, as it ran */
	uint64_t offset;      /* in the function */
	const char *file;     /* of the source; for inlined code the innermost */
	const char
		*own_file; /* in the function that was asked for: for inlined code, of the call */
	uint32_t line, own_line;
	uint64_t instructions;
	uint64_t count; /* how often a line, branch or instruction ran; for SPE, was sampled */
	uint64_t taken; /* how many of those times a branch was taken */
	enum auxflow_kind kind; /* of a branch */
	const char *assembly;   /* by instruction */
	/* By instruction, commonest first. Code that is not traced or not known is no target. */
	const struct auxflow_target *const *targets;
	size_t target_count;
	struct auxflow_samples samples;
};

struct auxflow_tally *auxflow_tally_create(const struct auxflow_tally_options *options,
					   struct auxflow_error *error);
void auxflow_tally_destroy(struct auxflow_tally *tally);

/**
 * Count @capture like auxflow_count(), add it and give its own summary. It can then be closed.
 * Further errors: OPTION if code ran, but not the tally's `function`; UNSUPPORTED if `count` would
 * mix samples and executions. A failure adds nothing, or else makes all later calls on @tally fail
 * too.
 */
struct auxflow_summary *auxflow_tally_add(struct auxflow_tally *tally,
					  struct auxflow_capture *capture,
					  const struct auxflow_options *options,
					  struct auxflow_error *error);

/**
 * Call it once, after the last capture. It gives the sum of the summaries, in which functions of
 * one name and file are one. That and the rows belong to @tally.
 */
const struct auxflow_summary *auxflow_tally_end(struct auxflow_tally *tally,
						struct auxflow_error *error);

/**
 * After the end: instructions by address, and other rows by their instructions or else latency,
 * highest first. NULL past the last.
 */
const struct auxflow_row *auxflow_tally_row(const struct auxflow_tally *tally, size_t index);

/* ---- Feeds: bare trace from memory ---- */

/**
 * Decodes one *buffer* of PT, ETR or TRBE trace after another, each given in pieces that may be cut
 * at any byte. The result does not depend on the cuts or on earlier buffers, and memory does not
 * grow with the trace. A feed serves one thread at a time, and makes its callbacks in that thread,
 * inside the calls below. A callback must not call its own feed.
 *
 * Those calls can fail with STOPPED and LIMIT. After any failure every call fails in the same way,
 * and the feed can only be destroyed.
 */
struct auxflow_feed;

/** @size bytes of code that ran at @address. */
struct auxflow_code_range {
	uint64_t address;
	const void *bytes;
	size_t size;
};

/**
 * Fill in a @range that holds @address, or give false if no code is known there. Any range will do,
 * but whole mappings decode fastest. The bytes are copied at once. Both answers are
 * remembered until auxflow_feed_code_changes().
 */
typedef bool auxflow_code_callback(void *context, uint64_t address,
				   struct auxflow_code_range *range);

/** Set `size` to sizeof the struct. Zero is the default of every other field. */
struct auxflow_feed_options {
	size_t size;
	auxflow_code_callback *find_code;  /* for addresses outside the input's images */
	auxflow_records_callback *records; /* takes the flow; if NULL, edges are counted instead */
	void *context;                     /* for both */
};

/**
 * @input says what the trace is; its `raw` must be set. Errors: READ, for an image.
 */
struct auxflow_feed *auxflow_feed_create(const struct auxflow_input *input,
					 const struct auxflow_feed_options *options,
					 struct auxflow_code *code, struct auxflow_error *error);
/** Drops whatever is not yet decoded. */
void auxflow_feed_destroy(struct auxflow_feed *feed);

/** The next piece, which is copied. Its flow may be held back until later pieces or the end. */
bool auxflow_feed_bytes(struct auxflow_feed *feed, const void *bytes, size_t size,
			struct auxflow_error *error);

/**
 * The pieces that follow are those of one PERF_RECORD_AUX with these @flags, which say what was
 * lost. PT goes on from the record before; on Arm each stands alone. Fails with OPTION if
 * @flags have the format byte of another kind of trace.
 */
bool auxflow_feed_aux(struct auxflow_feed *feed, uint64_t flags, struct auxflow_error *error);

/**
 * The code in this range is about to change. All that was fed is decoded first, with the old code.
 * The buffer's counts go on, but its trace must start anew with a sync point.
 */
bool auxflow_feed_code_changes(struct auxflow_feed *feed, uint64_t address, uint64_t size,
			       struct auxflow_error *error);

/** How often the branch instruction at @from led to @to. */
struct auxflow_edge {
	uint64_t from, to, count;
	uint8_t kind; /* enum auxflow_kind; none for a conditional branch that is not taken */
};

struct auxflow_counts {
	uint64_t instructions;
	uint64_t gap_count;
	const uint64_t *gaps; /* by enum auxflow_cause */
	/* Each once, in no order. Branches into code that is not traced or not known have none. */
	const struct auxflow_edge *edges;
	size_t edge_count;
};

/**
 * The buffer ends: decode the rest of it. The next piece begins a new one. The counts are those of
 * this buffer alone, and are valid until the next call on @feed.
 */
const struct auxflow_counts *auxflow_feed_end(struct auxflow_feed *feed,
					      struct auxflow_error *error);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
