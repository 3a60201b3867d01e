/* What can happen to a fragment, and how each driver shows it. */
#pragma once

#include "encode/options.h"

enum harm {
	LOSE_START = 1 << 0,
	LOSE_MIDDLE = 1 << 1,
	LOSE_END = 1 << 2,
	LOSE_ALL = 1 << 3,
	LOSE_PACKET_END = 1 << 4, /* the fragment stops inside a packet */
	PAUSE_INSIDE = 1 << 5,    /* the unit is off for a while; the packets stay well-formed */
	UNREADABLE = 1 << 6,      /* the bytes are there, but of no use */
	NO_PAYLOAD = 1 << 7,
	NO_RECORD = 1 << 8,
	NO_FORMAT = 1 << 9,
	ADD_BARRIER = 1 << 10, /* where the start or the middle is lost */
	ADD_EMPTY_RECORD = 1 << 11,
};

struct fault {
	const char *name;
	unsigned drivers; /* a bit for each trace_kind */
	unsigned aux_flags;
	unsigned harm;
};

/* Asks for the fault to strike one fragment in @period. */
void fault_request(const char *name, uint64_t period);
void fault_check_requests(void);

/* Returns what will happen to the next fragment. Mostly that is nothing: no flags and no harm. */
const struct fault *fault_draw(enum trace_kind driver);
