/*
 * Which slice each burst of user code belongs to. The records give the slices' order and the trace
 * that of the bursts, and a thread goes on where it stopped. A search finds the assignment that
 * needs the fewest rare events. Where two need equally few, the bursts that they differ in are
 * undecided.
 */
#pragma once

#include "decoder/flow/batch.h"
#include "decoder/flow/turn.h"

enum usual_place {
	USUALLY_UNKNOWN,
	USUALLY_AFTER_SWITCH,
	USUALLY_WITHIN_SLICE
};

/* The flow from a thread's return from the kernel until it leaves again. */
struct burst {
	uint64_t position; /* see position_key() */
	uint64_t resume;   /* its first address, or 0 */
	struct edge exit;
	uint64_t earliest, latest; /* its thread ran at some moment between these */
	uint64_t time;             /* the trace's last one before its end, or 0 */
	int32_t tid;               /* if the trace names it */
	uint32_t instructions; /* they only tell bursts apart, and are off where it spans two units
				*/
	bool returns_from_signal, follows_loss, follows_sync;

	/* What the other bursts say of it; see precedents.h. */
	bool is_fresh;         /* no thread ever left for its address */
	bool may_start_thread; /* more threads came back there than left for it, as after a clone */
	bool usually_blocks;   /* the call that it ends in */
	enum usual_place usually;
};

struct surveyed_stream {
	const struct stream *stream;
	VEC(struct burst) bursts;
	/* While they are collected. */
	uint64_t position;
	bool is_in_burst, has_loss;
};

/* Fills in @turns for each of the @count streams. False without memory. */
bool find_turns(const struct history *history, bool x86, struct surveyed_stream *streams,
		size_t count, turn_list *turns);
