/* The records that the kernel writes to a ring. */
#pragma once

#include "perf/abi.h"
#include "perf/ring.h"

struct task {
	uint32_t pid, tid;
};

/* Who runs where and when, and the ring that takes the records of it. */
struct moment {
	struct ring *ring;
	struct task task;
	uint32_t cpu;
	uint64_t time; /* ticks */
};

/* Returns the start that end_record() needs to fill in the size. */
size_t begin_record(struct bytes *out, enum record_type type, unsigned misc);
void end_record(struct bytes *out, size_t start);

void emit_exec(const struct moment *at, const char *comm);
void emit_mmap(const struct moment *at, const struct mapping *mapping);
void emit_kernel_mmap(const struct moment *at, const struct mapping *mapping);
void emit_ksymbol(const struct moment *at, uint64_t address, uint64_t size, const char *name);
void emit_text_poke(const struct moment *at, uint64_t address, const uint8_t *old, size_t old_size,
		    const uint8_t *new, size_t new_size);
void emit_fork(const struct moment *at, struct task child);
void emit_exit(const struct moment *at, struct task parent);
/* @other is the task on the other side of the switch; only CPU-wide records name it. */
void emit_switch(const struct moment *at, unsigned misc, struct task other);
void emit_itrace_start(const struct moment *at);
void emit_hw_id(const struct moment *at);
void emit_aux(const struct moment *at, uint64_t offset, uint64_t size, uint64_t flags);
void emit_lost(const struct moment *at);
void emit_unknown(const struct moment *at);
/* @trace is NULL without --aux-samples. */
void emit_sample(const struct moment *at, uint64_t ip, bool exact, const struct bytes *trace);
