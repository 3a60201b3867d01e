/*
 * The PT backend. decoder.c reads packets and finds the sync points, flow.c follows the code,
 * threads.c tells who runs, and inner_loop.c takes the four packets that make up nearly all trace.
 * libipt_engine.c can follow the code in the walker's place from one PSB to the next.
 */
#pragma once

#include "decoder/backends/backends.h"
#include "decoder/backends/pt/clock.h"
#include "decoder/backends/pt/look_ahead.h"
#include "decoder/backends/pt/reports.h"

enum pt_state {
	PT_SEEKING, /* for a PSB */
	PT_OFF,     /* tracing is */
	PT_FOLLOWING,
	PT_LOST, /* tracing is on, but nothing says where */
};

/* What the packets so far say about the next IP packet. */
enum pt_expectation {
	EXPECT_BRANCH,
	EXPECT_STATUS_FUP, /* it only dates another packet */
	EXPECT_EVENT_TARGET,
};

enum {
	SHORT_TNT_BITS = 6,
	LONG_TNT_BITS = 47,
	PROBED_BLOCKS = 4, /* see deferral.c */
};

struct pt_decoder {
	struct unit_decoder *unit;
	struct pt_reader reader;
	struct pt_clock clock;
	enum pt_state state;
	enum pt_expectation expectation;
	enum isa next_isa;
	bool in_psb, psb_has_ip, in_guest, aborting, after_overflow;
	bool bits_were_dropped;
	uint64_t psb_ip, instructions_at_psb, events_since_psb;
	bool gap_since_psb;
	enum auxflow_cause stack_lost_to;

	/* A TIP can come after later branches' bits, but only those of its own TNT packet. */
	unsigned max_deferred_bits;
	uint64_t deferred_tips, contradictions;

	uint64_t next_psb_time;    /* or 0 until it is needed */
	uint64_t deadline;         /* at this time the thread or its code may change */
	uint64_t deadline_periods; /* the inner loop need not look at the time before this MTC */

	/* The PIPs that came while the walker stood after this many instructions. */
	struct {
		uint64_t instructions;
		unsigned count;
	} cr3_writes;

	struct libipt_engine *library; /* while it follows the code */
	struct pt_reports reports;
};

/* Act on a packet that is neither about time nor part of a sync point. */
void pt_handle_flow(struct pt_decoder *decoder, const struct intel_packet *packet);
void pt_follow_from(struct pt_decoder *decoder, uint64_t ip);
/* Tracing comes on at @ip. False if the flow there cannot be followed. */
bool pt_come_on(struct pt_decoder *decoder, uint64_t ip);
/* Tracing goes off, and the thread is to go on at @address. */
void pt_go_off(struct pt_decoder *decoder, enum edge_type type, uint64_t address);
/* A FUP says that tracing is on at @ip, unless that is 0: run to there, or start again there. */
void pt_reach(struct pt_decoder *decoder, uint64_t ip);
/* Tell what is proven, and then a gap. */
void pt_give_up(struct pt_decoder *decoder, enum auxflow_cause cause, enum gap_origin origin,
		enum pt_state state);
/* Something came that libipt knows more about. */
void pt_hand_over(struct pt_decoder *decoder);
void pt_forget_calls(struct pt_decoder *decoder, enum auxflow_cause cause);
/* Finish what a walk that ended with @result leaves undone. True if the walker can go on. */
bool pt_check_walk(struct pt_decoder *decoder, enum walk_result result);
/* Run up to @ip, which a packet gave. True if the walker can go on. */
bool pt_run_until(struct pt_decoder *decoder, uint64_t ip);
/* Use up the bits. Before an event, a branch that still lacks its TIP is a contradiction. */
bool pt_catch_up(struct pt_decoder *decoder, bool tip_may_follow);
/* A timing packet has moved the clock. */
void pt_time_passed(struct pt_decoder *decoder);

/* Set the thread and the time: the flow goes on at @ip, which the last packet gave; or with 0, just
 * on. */
void pt_choose_thread(struct pt_decoder *decoder, uint64_t ip);
/* Tracing was off, so another thread may run. */
void pt_forget_thread(struct pt_decoder *decoder);
void pt_reach_switch(struct unit_decoder *unit);
/* A time that the last packet is not after, or UINT64_MAX. */
uint64_t pt_latest_time(const struct pt_decoder *decoder);
/* The host's time in the PSB+ at @psb, or 0. */
uint64_t pt_psb_time(const struct pt_decoder *decoder, const uint8_t *psb);
void pt_schedule_deadline(struct pt_decoder *decoder);

/* Read common packets while following. Stops at any other. */
void pt_inner_loop(struct pt_decoder *decoder);

/* Whether this capture's CPU holds TIPs back until a TNT packet is full. */
bool pt_defers_tips(struct pt_decoder *decoder);

static inline struct walker *pt_walker(struct pt_decoder *decoder)
{
	return &decoder->unit->builder.walker;
}

/* The flow that follows has the clock's present time. */
ALWAYS_INLINE void pt_tell_time(struct pt_decoder *decoder)
{
	struct span_builder *builder = &decoder->unit->builder;

	builder_set_time(builder, pt_clock_estimate(&decoder->clock));
	if (unlikely(builder->setup->marks == MARKS_ALL))
		builder_mark(builder, MARK_TICKS, 0, pt_clock_estimate_ticks(&decoder->clock));
}

/* Whether the walker stands at an address, with no decision or target outstanding. */
static inline bool pt_knows_place(struct pt_decoder *decoder)
{
	const struct walk_cursor *cursor = &pt_walker(decoder)->cursor;

	return decoder->state == PT_FOLLOWING && decoder->expectation != EXPECT_EVENT_TARGET &&
	       !cursor->bit_count && cursor->place != NODE_AWAITING;
}
