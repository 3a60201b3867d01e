/* One time slice: a thread on a CPU, with its system calls and interrupts. */
#pragma once

#include "encode/sink.h"
#include "encode/workload.h"

struct slice {
	struct thread *thread;
	struct source *source;
	struct moment now;
	uint64_t others_time; /* the earliest clock of the other CPUs */
	/* The last instruction that ran is the last of this many in the block. */
	const struct block *last_block;
	size_t last_count;
	bool has_just_switched; /* in a traced kernel, which has yet to return */
};

enum slice_end {
	SLICE_PREEMPTED,
	SLICE_BLOCKED,
	SLICE_EXITED,
};

/* Starts and ends in the kernel. */
enum slice_end slice_run(struct slice *slice);
/* Runs @block, which the thread's own run does not have. */
void slice_run_block(struct slice *slice, const struct block *block);
/* Lets perf read the rings, if one is full enough. */
void slice_wake_perf(const struct slice *slice);
