/* The simulated clock. Every instruction takes one tick, and a tick is one cycle at 2.4 GHz. */
#pragma once

#include <stdint.h>

#define CLOCK_START UINT64_C(12000000000000)
#define CLOCK_ZERO_NS UINT64_C(1234567890)

enum {
	CLOCK_SHIFT = 31,
	CLOCK_MULT = 0x35555555,
	CLOCK_BUS_RATIO = 24,
	TICKS_PER_CRYSTAL_TICK = 100,
};

static inline uint64_t ticks_to_ns(uint64_t ticks)
{
	return CLOCK_ZERO_NS + (uint64_t)((unsigned __int128)ticks * CLOCK_MULT >> CLOCK_SHIFT);
}
