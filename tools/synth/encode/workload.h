/* The processes and threads that execute the runs. */
#pragma once

#include "perf/records.h"

/* What the kernel does to a thread every so many instructions. */
enum timer {
	TIMER_SLICE,
	TIMER_INTERRUPT,
	TIMER_SAMPLE,
	TIMER_OVERFLOW,
	TIMER_COUNT,
};

struct thread {
	uint32_t index;
	struct task task;
	struct thread *creator; /* NULL if it was there from the start */
	const char *comm;

	const struct run *last_run; /* it executes those from cursor.run to this one */
	struct run_cursor cursor;
	size_t done_in_block; /* instructions */
	uint64_t repeats_done;
	bool needs_maps, in_transaction;

	bool has_started, has_timers;
	bool *has_run_on; /* for each CPU */
	uint64_t ready_at;
	uint64_t deadlines[TIMER_COUNT]; /* values of .instructions */

	uint64_t instructions, preempted, voluntary;
};

struct workload {
	struct run *runs;
	struct thread *threads;
	size_t thread_count;
};

void workload_create(struct workload *workload);

static inline uint64_t thread_ip(const struct thread *thread)
{
	return block_instruction_address(thread->cursor.block, thread->done_in_block);
}

enum syscall_result {
	SYSCALL_RETURNS,
	SYSCALL_LOADS_RUN, /* exec, or mmap over the old code */
	SYSCALL_EXITS,
};

/* Moves the thread past the system call that it has just made. */
enum syscall_result thread_finish_syscall(struct thread *thread);
