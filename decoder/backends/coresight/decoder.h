/*
 * The ETMv4 and ETE backend. decoder.c reads packets and finds the sync points, flow.c follows the
 * code, threads.c tells who runs and when, and inner_loop.c takes the atoms and addresses that
 * make up nearly all trace. With the library engine, OpenCSD takes flow.c's place.
 */
#pragma once

#include "decoder/backends/backends.h"
#include "decoder/backends/coresight/speculation.h"

enum etm_sync {
	SYNC_SEEKING, /* for an A-sync: until then no packet can be read */
	SYNC_NEEDS_INFO,
	/* Flow passes from unit to unit at the first address with a context after a Trace Info. */
	SYNC_NEEDS_CONTEXT,
	SYNC_NEEDS_ADDRESS,
	SYNC_DONE,
};

struct etm_decoder {
	struct unit_decoder *unit;
	const struct etm_setup *setup;
	struct etm_reader reader;
	enum etm_sync sync;

	bool has_info; /* since the last loss, so addresses can be trusted */
	/* As of the last packet read, which may be ahead of the flow. */
	bool saw_trace_on;
	bool follows_trace_on; /* the same before that packet */
	bool crashes_opencsd;  /* something since the last A-sync would */
	int32_t stated_tid;
	struct speculation speculation;

	bool has_context, following;
	bool expects_address; /* the flow may go anywhere, as after an exception */
	bool has_left;        /* by an exception, and no instruction has been traced since */
	bool begins;          /* at the next address */
	bool stack_restarts;  /* at the next address */
	uint64_t target;      /* the last address outside the inner loop; see etm_target() */
	bool has_pending_q;
	uint64_t pending_q;
	enum auxflow_cause stack_lost_to;

	/* Since the first cycle count of this stretch of flow, which only marks its start. */
	bool counts_cycles;
	uint64_t cycles, first_instruction;

	int32_t tid;
	bool restates_context; /* after a Trace Info, so a context without an id has none */
	uint64_t time;         /* of the last timestamp, or 0 */
	bool time_is_stale;    /* tracing may have been off since the last timestamp */

	struct opencsd_engine *library; /* while it follows the code */
};

static inline struct walker *etm_walker(struct etm_decoder *decoder)
{
	return &decoder->unit->builder.walker;
}

static inline enum isa etm_isa(const struct etm_setup *setup, bool is_aarch64)
{
	if (setup->idr2 >> 31)
		return is_aarch64 ? ISA_A64_TRACED_WAITS : ISA_A32_TRACED_WAITS;
	return is_aarch64 ? ISA_A64 : ISA_A32;
}

/*
 * A Cortex-M runs nothing from its system region. It returns from an exception, or to the other
 * security state, by a branch to a value there, and the true target follows.
 */
static inline bool etm_is_return_value(const struct etm_decoder *decoder, uint64_t address)
{
	return decoder->setup->m_profile && address >= 0xe0000000;
}

/* Act on an element that is known to have happened. */
void etm_apply(struct etm_decoder *decoder, const struct etm_packet *packet);
/* The flow so far ends at @address, which a packet gave. */
void etm_finish_at(struct etm_decoder *decoder, uint64_t address);
/* The stretch of flow ends here. */
void etm_report_cycles(struct etm_decoder *decoder);
/* Use up the atoms. False if the flow is not being followed, or no longer is. */
bool etm_catch_up(struct etm_decoder *decoder);
bool etm_check_walk(struct etm_decoder *decoder, enum walk_result result);
void etm_stop_following(struct etm_decoder *decoder, enum auxflow_cause stack_lost_to);

/* Read atoms and addresses while following. Stops at any other packet. */
void etm_inner_loop(struct etm_decoder *decoder);

/* Which field of a context holds the thread id. */
enum tid_field {
	TID_IN_NEITHER,
	TID_IN_CONTEXT_ID,
	TID_IN_VMID
};
enum tid_field etm_tid_field(const struct etm_setup *setup);
/* False if the packet does not state the thread. */
bool etm_packet_tid(const struct etm_setup *setup, const struct etm_packet *packet, int32_t *tid);

ALWAYS_INLINE uint64_t etm_time(const struct unit_decoder *unit, uint64_t timestamp)
{
	const struct flow_setup *setup = &unit->setup->flow;

	return timestamp && setup->timestamps.valid ? ticks_to_time(&setup->timestamps, timestamp)
						    : timestamp;
}

/* The time at which the thread or its code may change. */
static inline uint64_t etm_deadline(const struct etm_decoder *decoder)
{
	const struct unit_decoder *unit = decoder->unit;

	return unit->setup->flow.common_clock ? MIN(unit->builder.context.view.expires,
						    slices_handover(unit->thread.slices))
					      : UINT64_MAX;
}

void etm_set_time(struct etm_decoder *decoder, uint64_t timestamp);
/* The inner loop has passed timestamps. */
void etm_end_ticks(struct etm_decoder *decoder);
/* Code of `tid` runs next, at @address if that is not 0: set the thread and, if it is stale, the
 * time. */
void etm_enter_thread(struct etm_decoder *decoder, uint64_t address);
void etm_reach_switch(struct unit_decoder *unit);
/* A time that the last packet is not after, or UINT64_MAX. */
uint64_t etm_latest_time(const struct etm_decoder *decoder);
/* How an exception of this @number leaves user code. */
enum edge_type etm_edge_type(const struct etm_setup *setup, uint64_t number);
