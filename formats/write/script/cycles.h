/* The field ipc. Cycles are the ticks that pass while tracing is on, at the core's clock ratio. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ipc {
	uint64_t instructions, cycles;
};

/* One stream's. It starts as all zero. */
struct cycle_counter {
	struct ipc total; /* its cycles are those up to the last branch with a known time */
	uint64_t cycles;
	bool is_fresh; /* no decision has come since the last timestamp */
	uint64_t ratio;
	bool is_tracing;
	uint64_t ticks;
	uint64_t base_ticks, base_cycles; /* since then it has traced at this ratio */
};

static inline void cycles_restart(struct cycle_counter *counter)
{
	counter->base_ticks = counter->ticks;
	counter->base_cycles = counter->cycles;
}

static inline void cycles_pass(struct cycle_counter *counter, uint64_t ticks,
			       unsigned nominal_ratio)
{
	counter->is_fresh |= ticks != counter->ticks;
	counter->ticks = ticks;
	if (!counter->is_tracing || !counter->base_ticks || !nominal_ratio) {
		cycles_restart(counter);
	} else if (ticks > counter->base_ticks) {
		uint64_t cycles = counter->base_cycles +
				  (ticks - counter->base_ticks) * counter->ratio / nominal_ratio;

		counter->cycles = cycles > counter->cycles ? cycles : counter->cycles;
	}
}

/* A timestamp dates the first decision after it, and perf sees only those that are taken. */
static inline void cycles_decide(struct cycle_counter *counter, bool taken)
{
	if (counter->is_fresh && taken)
		counter->total.cycles = counter->cycles;
	counter->is_fresh = false;
}

/* What has passed since @shown, which catches up. Nothing, if no cycles have. */
static inline struct ipc cycles_take(const struct cycle_counter *counter, struct ipc *shown)
{
	struct ipc passed = { counter->total.instructions - shown->instructions,
			      counter->total.cycles - shown->cycles };

	if (passed.cycles)
		*shown = counter->total;
	return passed;
}
