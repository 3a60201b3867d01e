/*
 * The decoding of one unit: from the first sync point in its blocks to the first one after them.
 * Neighbouring units agree on those points without talking, so each byte has exactly one owner.
 * A backend reads the window and reports to the tracker; all that backends share is here.
 */
#pragma once

#include "decoder/flow/builder.h"
#include "decoder/input/window.h"

/* What became of a trace byte: an enum auxflow_cause, or one of these. */
enum {
	CHARGE_FAST = AUXFLOW_CAUSE_COUNT,
	CHARGE_LIBRARY,
	CHARGE_NO_INSTRUCTIONS,
	CHARGE_OTHER_UNIT,
	CHARGE_COUNT
};

/* What one worker thread keeps from unit to unit. */
struct worker {
	struct workbench bench;
	uint64_t charged[2][CHARGE_COUNT]; /* bytes outside frames, and bytes of data inside */
	unsigned windows_since_settling;
	enum {
		DEFERRAL_UNKNOWN,
		DEFERRAL_SEEN,
		DEFERRAL_NOT_SEEN
	} deferral; /* see pt/deferral.c */
};

/* False when out of memory; deinit either way. @worker starts as all zero. */
bool worker_init(struct worker *worker, const struct flow_setup *setup);
void worker_deinit(struct worker *worker);

/* The same for a whole run. */
struct unit_setup {
	struct flow_setup flow;
	enum auxflow_engine engine;
	struct frame_cache *frames;
	const struct stream *streams;
	size_t stream_count;
	const struct note *notes; /* those that tracks name; NULL to show none */
	bool is_probe;            /* no byte is accounted for */
	bool pauses_at_sync;
};

struct unit_decoder;

struct backend {
	size_t state_size; /* `state` starts as all zero */
	void (*start_sequence)(struct unit_decoder *unit);
	/* Read at least one packet from below the window's limit. */
	void (*decode)(struct unit_decoder *unit);
	/* Tell all the flow that the packets so far prove. */
	void (*catch_up)(struct unit_decoder *unit);
	void (*end_sequence)(struct unit_decoder *unit);
	void (*deinit)(struct unit_decoder *unit);
};

struct unit_decoder {
	const struct unit_setup *setup;
	const struct backend *backend;
	struct worker *worker;
	const struct fragment *fragment;
	bool owning;       /* the bytes being read are this unit's */
	bool awaits_claim; /* it has seen a sync point of its own, and reads on to where flow starts
			    */

	bool starts_track;
	bool thread_is_lost; /* the records that say who runs were dropped */
	bool done;
	/* In an open track it waits, with its batch unfinished, once it has loaded so many blocks.
	 */
	uint32_t ready_blocks;
	bool waits;
	bool busy;                      /* the backend has more to tell, even with no byte left */
	bool at_sync;                   /* a pause for `pauses_at_sync` is due */
	enum auxflow_cause lost_before; /* what the bytes before the run's first sync are lost to */
	bool lacks_code;                /* no instruction has run since a gap with `code_cause` */
	enum auxflow_cause code_cause;
	unsigned charge;
	uint64_t charged_until, instructions_when_charged;
	struct window window;
	struct span_builder builder;
	_Alignas(16) char state[];
};

/* NULL when out of memory. */
struct unit_decoder *unit_create(const struct unit_setup *setup, const struct backend *backend,
				 const struct stream *stream, uint32_t first_block,
				 uint32_t end_block);
void unit_destroy(struct unit_decoder *unit);

/* Decode until @batch is full, or the segment is done or waits. Then check unit_failed(). */
void unit_decode(struct unit_decoder *unit, struct worker *worker, struct batch *batch);
bool unit_failed(const struct unit_decoder *unit, struct auxflow_error *error);

/*
 * Decode only as far as the first time after the unit's first sync point. Returns the fragment of
 * that sync point, or NULL if the unit has none.
 */
const struct fragment *unit_probe(struct unit_decoder *unit, struct worker *worker,
				  struct batch *batch);

/* ---- For backends ---- */

static inline uint64_t unit_position(const struct unit_decoder *unit)
{
	return window_position(&unit->window, unit->window.at);
}

static inline void unit_do_nothing(struct unit_decoder *unit)
{
	(void)unit;
}

/* Move the window's limit past `at`. False at the end of the run. */
bool unit_advance(struct unit_decoder *unit);

/* Bytes from here on are charged to @charge. */
void unit_charge(struct unit_decoder *unit, unsigned charge);

/* Bytes from here on are decoded, by the engine that the run asked for. */
void unit_resume(struct unit_decoder *unit);

/* A sync point at @position, where flow can start. False if it is the next unit's: then stop. */
bool unit_claim(struct unit_decoder *unit, uint64_t position);

/* Report a gap here, and charge the bytes that follow to it. The walker loses its place. */
void unit_gap(struct unit_decoder *unit, enum auxflow_cause cause, enum gap_origin origin);
/* The same for a walk that cannot go on. An empty return stack is blamed on @stack_lost_to. */
enum auxflow_cause unit_walk_failed(struct unit_decoder *unit, enum walk_result result,
				    enum auxflow_cause stack_lost_to);
/* The same for @address, where no code could be read. */
enum auxflow_cause unit_lacks_code(struct unit_decoder *unit, uint64_t address);

/* Trace goes by that cannot be used before a sync point. A gap, unless one explains it already. */
void unit_lacks_sync(struct unit_decoder *unit);
/* Why the run ends inside a packet: the loss that follows it, if one is known. */
enum auxflow_cause unit_cut_cause(const struct unit_decoder *unit);
/* Pass over bytes up to @until, in search of a sync point. */
void unit_skip(struct unit_decoder *unit, const uint8_t *until);

/* Say who runs, if the trace and the sideband share no clock: the fragment bounds the moment. */
void unit_set_thread(struct unit_decoder *unit, int32_t tid);
/* The same for a thread that runs at some time from @from to @until, on a common clock. */
void unit_set_thread_at(struct unit_decoder *unit, int32_t tid, uint64_t from, uint64_t until);
