/*
 * Which instructions become samples. A period of time is rounded down to a power of two of ticks,
 * and between two timestamps each instruction counts as one tick: that is how perf samples PT.
 */
#pragma once

#include "formats/write/script/style.h"

struct period {
	uint64_t length; /* in instructions or ticks */
	bool is_time;
};

/* One stream's place in its period. It starts as all zero. */
struct period_clock {
	uint64_t timestamp, ticks;
	uint64_t period_start;
	bool is_running;    /* else tracing was off, and the next period is found anew */
	uint64_t unsampled; /* instructions since the last sample */
};

struct period period_of(const struct script_style *style);

static inline void period_clock_set(struct period_clock *clock, uint64_t timestamp)
{
	if (timestamp != clock->timestamp)
		clock->timestamp = clock->ticks = timestamp;
}

/* How many instructions run up to and including the next sample. */
static inline uint64_t period_left(struct period_clock *clock, const struct period *period)
{
	if (!period->is_time)
		return period->length - clock->unsampled;

	uint64_t ticks = clock->ticks + !clock->is_running, start = ticks & -period->length;

	if (start > clock->period_start) {
		if (clock->is_running)
			return 1;
		clock->period_start = start;
		clock->is_running = true;
	}
	return start < clock->period_start ? period->length : period->length - (ticks - start);
}

static inline void period_pass(struct period_clock *clock, uint64_t instructions)
{
	clock->ticks += instructions;
	clock->unsampled += instructions;
}

/* A sample was taken. Returns the instructions that it stands for. */
uint64_t period_restart(struct period_clock *clock, const struct period *period);
