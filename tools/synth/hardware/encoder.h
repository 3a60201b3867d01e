/*
 * A trace unit. It traces user code, and with --enter-kernel the kernel too. Before each call, the
 * caller adds what ran to stream.executed. Times are clock ticks.
 */
#pragma once

#include "common/run.h"
#include "hardware/stream.h"

enum kernel_entry {
	ENTRY_SYSCALL,
	ENTRY_INTERRUPT,
};

struct encoder {
	struct stream stream;
	bool restarted;         /* set by the driver: the unit was off, so it must sync */
	struct loss *exclusion; /* set by the driver: it counts what filters or guests hide */

	/* Set by the caller. */
	enum mode mode;         /* of the code at @ip */
	uint64_t ran_elsewhere; /* the thread's instructions less stream.executed, modulo 2^64 */
	uint64_t last_executed; /* its address, for leave_user() */

	/* The kernel returns to @ip. */
	void (*enter_user)(struct encoder *encoder, uint32_t tid, uint64_t ip, uint64_t time);
	/* The branch or other instruction of note that ends @block goes to @ip. */
	void (*branch)(struct encoder *encoder, const struct block *block, uint64_t ip,
		       uint64_t time);
	/* @ip is the first instruction that did not run. Afterwards nothing is held back. */
	void (*leave_user)(struct encoder *encoder, enum kernel_entry entry, uint64_t ip,
			   uint64_t time);
	/* The same while the kernel is traced too: it starts at @vector. */
	void (*enter_kernel)(struct encoder *encoder, enum kernel_entry entry, uint64_t ip,
			     uint64_t vector, uint64_t time);
	/* The kernel has changed the thread, and goes on at @ip. NULL if the trace does not show
	 * it. */
	void (*change_thread)(struct encoder *encoder, uint32_t tid, uint64_t ip);
	/* What ran since the last call was not traced. Tracing resumes at @ip. */
	void (*overflow)(struct encoder *encoder, struct loss *loss, uint64_t ip, uint64_t time);
};

/* Arm. In 32-bit code any branch can have a condition. */
static inline bool atom_is_taken(const struct block *block, uint64_t ip)
{
	return ip != block->next_address ||
	       (block->mode == MODE_64 ? block->end != END_CONDITIONAL : block->end == END_ISB);
}

static inline bool ends_indirectly(const struct block *block)
{
	return block->end >= END_INDIRECT_JUMP && block->end <= END_RETURN;
}

/* The mtc_period and sparse cyc_thresh fields of the PT configuration. */
enum {
	PT_MTC_PERIOD = 3,
	PT_CYC_THRESHOLD = 6,
};

struct encoder *pt_encoder_create(void);
/* These three cannot overflow. */
struct encoder *etm3_encoder_create(void);
struct encoder *bts_encoder_create(void);
struct encoder *spe_encoder_create(void);
/* Writes the packets that ETMv4 and ETE have in common. */
struct encoder *etm_encoder_create(void);
