/* The slices that turns.c chooses among, and how far time alone narrows the choice. */
#pragma once

#include "decoder/run/turns.h"

/* Slices of one thread on one CPU, between which no traced thread ran there and it ran nowhere. */
struct stay {
	struct slice slice;
	uint32_t stream;
	uint32_t thread; /* its index in the history, or one past the last for an unknown one */
	uint32_t next;   /* on its CPU, or NO_INDEX */
	uint32_t before; /* of its thread, or NO_INDEX */
	uint32_t visit;  /* the same for the stays of a thread until it changes CPU */
	uint32_t least_end, most_end;      /* its bursts end before one of these, or one between */
	uint32_t least_first, most_filled; /* any bursts that it has lie between these */
	bool is_last;                      /* of its thread */
	bool is_joined;                    /* from several slices */
};

typedef VEC(struct stay) stay_list;

/* In the order of their ends. Also tightens the bounds of the bursts. False without memory. */
bool list_stays(const struct history *history, struct surveyed_stream *streams, size_t count,
		stay_list *stays);
