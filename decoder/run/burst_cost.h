/* How unlikely it is that a stay has a burst. Each cost is 0 for what usually happens. */
#pragma once

#include "decoder/run/stays.h"

/* Of a thread. A stream has only the index of its next burst, in `address`. */
struct burst_state {
	uint64_t address;               /* where it is to go on */
	uint64_t interrupted;           /* the same before its signal handler, or 0 */
	uint8_t exit, interrupted_exit; /* enum edge_type */
	bool has_returned;              /* from the handler */
	bool has_run;
};

/* For the thread of @stay, in @state, to run @burst. Brings @state past it. */
unsigned run_burst(const struct history *history, bool x86, const struct stay *stay,
		   const struct view *view, struct burst_state *state, const struct burst *burst);

unsigned cost_of_place(const struct stay *stay, const struct burst *burst, bool is_first);

/* For @stay to end with the burst @last, or with NULL to have none. */
unsigned cost_of_end(const struct stay *stay, const struct burst *last);
