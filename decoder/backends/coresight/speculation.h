/* A source that traces speculatively says later which elements really ran. They wait here. */
#pragma once

#include "decoder/backends/coresight/packet.h"

struct element {
	struct etm_packet packet;
	uint64_t position;
};

struct speculation {
	VEC(struct element) queue;
	size_t first;     /* those before it have been taken */
	uint64_t depth;   /* P0 elements that are not yet committed */
	uint64_t unseen;  /* of those, from before the sync point */
	uint64_t commits; /* to be taken */
};

enum speculation_result {
	SPECULATION_OK,
	/* The same, but a misprediction reached past more than the atom's target. */
	SPECULATION_REACHED_FAR,
	SPECULATION_INCONSISTENT,
	SPECULATION_NO_MEMORY
};

/* Take every committed element after each call. */
enum speculation_result speculation_add(struct speculation *speculation,
					const struct etm_setup *setup, struct element element);
/* The oldest committed element. False if there is none. */
bool speculation_take(struct speculation *speculation, const struct etm_setup *setup,
		      struct element *element);
/* Drop all that waits. */
void speculation_clear(struct speculation *speculation);
