/* The PT encoder's state. pt.c writes the flow and the time, and pt_reports.c all else. */
#pragma once

#include "hardware/encoder.h"

/* Two-byte opcodes are little-endian. */
enum opcode {
	PAD = 0x00,
	TIP_PGD = 0x01,
	TIP = 0x0d,
	TIP_PGE = 0x11,
	TSC = 0x19,
	FUP = 0x1d,
	MTC = 0x59,
	MODE = 0x99,
	CBR = 0x0302,
	PSBEND = 0x2302,
	PIP = 0x4302,
	TMA = 0x7302,
	PSB_PART = 0x8202,
	TRACE_STOP = 0x8302,
	LONG_TNT = 0xa302,
	VMCS = 0xc802,
	OVF = 0xf302,
};

enum {
	MAX_DEFERRED_TIPS = 8,
	RETURN_STACK_SIZE = 64,
};

struct deferred_tip {
	uint64_t ip;
	uint64_t proved_before; /* by the packets and bits that precede it */
};

struct pt {
	struct encoder base;
	uint32_t tid;
	uint64_t last_ip;
	uint64_t left_user_at, next_mtc, last_cyc;

	uint64_t tnt; /* the oldest bit is the highest */
	unsigned tnt_count, tnt_capacity;
	uint64_t tnt_time;
	struct deferred_tip tips[MAX_DEFERRED_TIPS];
	unsigned tip_count;
	uint64_t proved; /* instructions, once all that is held is written */

	uint64_t returns[RETURN_STACK_SIZE];
	unsigned return_top, return_depth;

	enum mode stated_mode;
	bool mode_is_stated; /* since the last PSB */
	bool is_filtered_out, is_stopped, in_guest, in_transaction;
	uint64_t next_sleep, next_pebs; /* values of stream.executed */
};

static inline struct bytes *output(struct pt *pt)
{
	return &pt->base.stream.pending;
}

void pt_put_ip(struct pt *pt, enum opcode opcode, uint64_t ip);
/* Writes all that is held, so that a packet of @time can follow. */
void pt_make_way(struct pt *pt, uint64_t time);
void pt_put_tip(struct pt *pt, uint64_t ip, uint64_t time);

/* ---- pt_reports.c ---- */

/* @block ends with PTWRITE or a TSX instruction, and the flow goes on at @ip. */
void pt_put_instruction(struct pt *pt, const struct block *block, uint64_t ip, uint64_t time);
/* For a PSB+. */
void pt_put_transaction_state(struct pt *pt);
/* A sleep or a PEBS record, if one is due after @block. */
void pt_put_periodic(struct pt *pt, const struct block *block, uint64_t ip, uint64_t time);
/* Before the FUP of an interrupt at @ip. */
void pt_put_interrupt_event(struct pt *pt, uint64_t ip);
/* A sleep just before @ip, or in the kernel if that is 0. */
void pt_put_sleep(struct pt *pt, uint64_t ip);
/* The truth of a TraceStop packet. */
void pt_report_stop(struct pt *pt);
