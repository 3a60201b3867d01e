/*
 * The decoding of one unit: from the first sync point in its blocks to the first one after them.
 * Neighbouring units agree on those points without talking, so each byte has exactly one owner.
 * A backend reads the window and tells the walker and the builder; all that backends share is here.
 */
#pragma once

#include "decoder/flow/builder.h"
#include "decoder/flow/turn.h"
#include "decoder/input/window.h"

enum edge_use {
	EDGES_UNUSED,
	EDGES_CHECKED,  /* see run/continuity.h; those that match at once are left out */
	EDGES_SURVEYED, /* see run/survey.h; threads are only guessed meanwhile */
};

/* The same for a whole pass. */
struct unit_setup {
	struct flow_setup flow;
	enum auxflow_engine engine;
	struct frame_cache *frames;
	const struct stream *streams;
	size_t stream_count;
	const struct note *notes;   /* those that tracks name; NULL to show none */
	struct turn_source *survey; /* or NULL */
	enum edge_use edges;
	bool withdraws; /* see withdrawal.h */
	bool pauses_at_sync;
};

/* Blocks from @first up to @end; or, for a lane of notes, notes. */
struct unit_range {
	uint32_t first, end;
};

struct unit_decoder;

struct backend {
	size_t state_size; /* `backend_state` starts as all zero */
	void (*start_sequence)(struct unit_decoder *unit);
	/* Read at least one packet from below the window's limit. */
	void (*decode)(struct unit_decoder *unit);
	/* Tell all the flow that the packets so far prove. */
	void (*catch_up)(struct unit_decoder *unit);
	void (*end_sequence)(struct unit_decoder *unit);

	/* The rest may be left out. */
	void (*deinit)(struct unit_decoder *unit);
	/* The flow has come to where the kernel changes the thread. See unit_watch_for_switch(). */
	void (*reach_switch)(struct unit_decoder *unit);
	/* Whether decode() has more to tell, even with no byte left. */
	bool (*has_backlog)(const struct unit_decoder *unit);
	/* Its library takes all between two sync points at once, and after a gap needs the next. */
	const uint8_t *(*find_library_sync)(const uint8_t *at, const uint8_t *end);
	const char *(*library_faults)(const struct stream *stream);
	/* Fills the worker's `backend_memory` from so many bytes at the start of the track. */
	void (*read_head)(struct unit_decoder *unit);
	size_t head_size;
};

enum unit_state {
	UNIT_SEEKING, /* the bytes are still those of the unit before */
	UNIT_SYNCING, /* past a sync point of its own, on the way to where flow can start */
	UNIT_DECODING,
	UNIT_AT_SYNC, /* the same, and a pause for `pauses_at_sync` is due */
	UNIT_DONE,
};

/* What becomes of the bytes that are being read. */
struct byte_account {
	unsigned charge;
	uint64_t position, instructions; /* the window's and the walker's, when it began */
	/* The gap about code after which no instruction has run; else CHARGE_OTHER_UNIT. */
	unsigned code_gap;
};

enum {
	VOUCHING_ADDRESSES = 8 /* a wrong path often meets a few by chance */
};

/* See withdrawal.h. */
struct withdrawal {
	uint64_t position;     /* from which the flow is left out */
	uint64_t instructions; /* the walker's at the gap */
	struct gap gap;
};

typedef VEC(struct withdrawal) withdrawal_list;

struct withdrawals {
	enum {
		WITHDRAWALS_OFF,
		WITHDRAWALS_UNKNOWN, /* there may be none */
		WITHDRAWALS_NEEDED,  /* the decoder has stopped, and must start again */
		WITHDRAWALS_SOUGHT,
		WITHDRAWALS_KNOWN,
	} state;
	withdrawal_list list;
	size_t next;
	bool is_near; /* packets must be read one by one */
	/* While they are sought: the positions after the last addresses, the oldest first. */
	uint64_t vouched[VOUCHING_ADDRESSES];
	bool has_vouched;
};

/* See threads.h. */
struct thread_state {
	struct slice_range slices; /* if the switch records told who runs: from that slice on */
	const turn_list *turns;
	bool is_named, is_undecided;
	struct {
		const struct fragment *fragment; /* NULL if there was none */
		int32_t tid;
		uint64_t time, position;
	} exit; /* the last edge by which a thread left */
};

struct unit_decoder {
	const struct unit_setup *setup;
	const struct backend *backend;
	struct worker *worker;
	enum unit_state state;
	struct unit_range range;
	const struct fragment *fragment;
	uint32_t fragment_index, ready_blocks; /* for an open track */
	enum auxflow_cause lost_before; /* what the bytes before the sequence's first sync go to */
	uint64_t claimed_at; /* the position of the last sync point at which flow could start */
	struct byte_account account;
	struct thread_state thread;
	struct withdrawals withdrawals;
	struct window window;
	struct span_builder builder;
	_Alignas(16) char backend_state[];
};

struct unit_decoder *unit_create(const struct unit_setup *setup, const struct backend *backend,
				 const struct stream *stream, struct unit_range range);
void unit_destroy(struct unit_decoder *unit);

/*
 * Decode until @batch is full or the unit is done. Then check unit_failed(). False if it waits for
 * more of an open track, and must then go on with the same batch.
 */
bool unit_decode(struct unit_decoder *unit, struct worker *worker, struct batch *batch);
bool unit_failed(const struct unit_decoder *unit, struct auxflow_error *error);

/*
 * Decode only as far as the first time after the unit's first sync point. Returns the fragment of
 * that sync point, or NULL if the unit has none.
 */
const struct fragment *unit_probe(struct unit_decoder *unit, struct worker *worker,
				  struct batch *batch);

/* An open track has changed. Wait once @ready_blocks are loaded; with UINT32_MAX it is closed. */
void unit_allow(struct unit_decoder *unit, uint32_t ready_blocks);
/* Take the blocks and fragments that the unit needs no more off its open @track. */
void unit_drop_loaded(struct unit_decoder *unit, struct track *track);

/* ---- For backends. More is in account.h and threads.h ---- */

static inline bool unit_owns_bytes(const struct unit_decoder *unit)
{
	return unit->state == UNIT_DECODING || unit->state == UNIT_AT_SYNC;
}

static inline uint64_t unit_position(const struct unit_decoder *unit)
{
	return window_position(&unit->window, unit->window.at);
}

static inline void unit_do_nothing(struct unit_decoder *unit)
{
	(void)unit;
}

/* Move the window's limit past `at`. False at the end of the sequence. */
bool unit_advance(struct unit_decoder *unit);

/* A sync point at @position, at which packets can be read. Flow starts later, if it @can_claim. */
void unit_see_sync(struct unit_decoder *unit, uint64_t position, bool can_claim);

/* A sync point at @position, where flow can start. False if it is the next unit's: then stop. */
bool unit_claim(struct unit_decoder *unit, uint64_t position);

/* Where the window is. */
struct stream_position unit_locate(const struct unit_decoder *unit);

/* If streams are merged by their bytes, the flow that follows gets the order of the window. */
void unit_update_order(struct unit_decoder *unit);

/* A job ends only between spans, so a recording ends one after so much trace. */
enum {
	SPAN_BYTES = 128
};

/* An inner loop: it reads packets that start below @limit, and the decisions right after them. */
typedef enum walk_result inner_loop(void *decoder, const uint8_t *limit);

/* Run @count or @record, but start no packet in the window's last @margin. It may do nothing. */
enum walk_result unit_inner_loop(struct unit_decoder *unit, size_t margin, inner_loop *count,
				 inner_loop *record);
