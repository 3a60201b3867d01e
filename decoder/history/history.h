/* The sideband, replayed: who ran where, under which name, and with which code, at any moment. */
#pragma once

#include "decoder/code/find/supplied.h"
#include "decoder/code/runtime/kernel.h"
#include "decoder/code/runtime/patches.h"

/*
 * A process keeps one address space for as long as new maps only add to it: code that ran was
 * mapped, whatever the clocks say. An exec, or a map over other code, starts the next epoch.
 */
struct epoch {
	uint64_t moment;
	struct space space;
};

struct process {
	int32_t pid;
	uint32_t first_epoch_id; /* epochs are numbered through the whole history */
	VEC(struct epoch) epochs;
};

struct identity {
	uint64_t moment;
	int32_t pid;
	const char *comm;
};

struct thread {
	int32_t tid;
	VEC(struct identity) identities;
	uint64_t preempted, blocked;
	bool exited;
	bool was_forked; /* while the recording ran */
	bool is_reused;  /* several threads had its number */
};

/* A thread's stay on a CPU. The thread is AUXFLOW_UNKNOWN where the records of it were lost. */
struct slice {
	uint64_t begin, end;
	int32_t tid;
	bool blocked; /* it is known to have ended because the thread had to wait */
	/*
	 * When its arrival was recorded. The kernel writes a switch-out some way before it changes
	 * the thread, and a switch-in some way after.
	 */
	uint64_t entered;
};

struct cpu_history {
	VEC(struct slice) slices;
	uint64_t last_record, last_loss;
	bool may_have_traced; /* tracing started on it, or records of it were lost */
	bool awaits_arrival;  /* a switch-out has named who runs, and the switch-in is due */
};

/* A LOST record, and the moment of the record before it on its CPU. */
struct record_loss {
	uint64_t since;
	const struct sideband *record;
};

struct history {
	struct auxflow_code *store;
	const struct capture *capture;
	struct supplied_code *supplied; /* if not NULL, all code is there and not in the maps */
	struct kernel_files kernel;
	struct dso *dsos; /* one for each code file */
	size_t dso_count;
	struct space_pool pool;
	VEC(struct process) processes;
	VEC(struct thread) threads;
	VEC(struct cpu_history) cpus;
	VEC(struct record_loss) losses;
	struct index_map process_index, thread_index;
	int32_t sole_process; /* if only one has code, trace without a thread is its; or unknown */
	bool has_strangers;   /* threads that only switch records name: they were not traced */
	bool has_starts;      /* of tracing, with their CPUs */
	bool has_switches;    /* so the slices are complete */
};

/* Then the history ends at a different moment on each CPU. */
static inline bool capture_is_cut_short(const struct capture *capture)
{
	return capture->damage.count &&
	       vec_last(&capture->damage)->cause == AUXFLOW_CAUSE_CUT_SHORT;
}

/* May add to the capture's warnings. */
bool history_init(struct history *history, struct capture *capture, struct auxflow_code *store);
void history_deinit(struct history *history);

/* NULL if the sideband never names it. */
const struct process *history_process(const struct history *history, int32_t pid);
const struct thread *history_thread(const struct history *history, int32_t tid);

/* For a thread that the sideband never names, the pid is AUXFLOW_UNKNOWN and the name "". */
struct identity history_identity(const struct history *history, int32_t tid, uint64_t moment);

/* Whether the thread's process ever had code, as kernel threads do not. */
bool history_has_code(const struct history *history, int32_t tid);

/* Whether the thread can have any flow. */
bool history_may_be_traced(const struct history *history, int32_t tid);

/* Whether the records of where tracing started rule out @cpu. */
static inline bool history_never_traced(const struct history *history, int32_t cpu)
{
	return history->has_starts && cpu != AUXFLOW_UNKNOWN && !history->capture->damage.count &&
	       ((size_t)cpu >= history->cpus.count || !history->cpus.items[cpu].may_have_traced);
}

struct slice_range {
	const struct slice *first, *end;
};

/* The slices of @cpu that end after @moment. None unless the capture records switches. */
struct slice_range history_slices(const struct history *history, int32_t cpu, uint64_t moment);
/* The same, but also from the starts of tracing alone: those slices last until the next begins. */
struct slice_range history_any_slices(const struct history *history, int32_t cpu, uint64_t moment);
