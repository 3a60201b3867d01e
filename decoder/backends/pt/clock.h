/* Time from PT's timing packets. TSC and MTC give true times; CYC estimates what lies between. */
#pragma once

#include "decoder/backends/pt/packet.h"
#include "decoder/capture/capture.h"

enum {
	CYCLE_SCALE_SHIFT = 16
};

struct pt_clock {
	const struct capture *capture;
	uint64_t tsc;   /* of the last TSC packet; 0 before the first */
	uint64_t ticks; /* the last true time */
	/* MTC periods since the TSC value `mtc_base`. They mean something only after a TMA. */
	uint64_t mtc_base, periods;
	uint8_t last_mtc;
	enum {
		MTC_IGNORED,
		MTC_FIRST,
		MTC_RUNNING
	} mtc_state;
	uint8_t ratio;         /* of the last CBR packet, or 0 */
	uint32_t cycle_scale;  /* TSC ticks for each cycle, times 2^16 */
	uint64_t cycles;       /* the sum of the CYC packets */
	uint64_t scaled_ticks; /* from cycles since the last true time, times 2^16 */
};

/* Take any packet. @reference is a TSC value near it. True if it was a timing packet. */
bool pt_clock_update(struct pt_clock *clock, const struct intel_packet *packet, uint64_t reference);

/* In perf's nanoseconds, or in ticks if the capture has no conversion. 0 if not yet known. */
ALWAYS_INLINE uint64_t pt_clock_convert(const struct pt_clock *clock, uint64_t ticks)
{
	const struct time_conversion *conversion = &clock->capture->time_conversion;

	return !clock->tsc ? 0 : conversion->valid ? ticks_to_time(conversion, ticks) : ticks;
}

ALWAYS_INLINE uint64_t pt_clock_true_time(const struct pt_clock *clock)
{
	return pt_clock_convert(clock, clock->ticks);
}

ALWAYS_INLINE uint64_t pt_clock_estimate_ticks(const struct pt_clock *clock)
{
	return clock->ticks + (clock->scaled_ticks >> CYCLE_SCALE_SHIFT);
}

ALWAYS_INLINE uint64_t pt_clock_estimate(const struct pt_clock *clock)
{
	return pt_clock_convert(clock, pt_clock_estimate_ticks(clock));
}

ALWAYS_INLINE uint64_t crystal_to_ticks(const struct pt_setup *setup, uint64_t crystal)
{
	return crystal * setup->tsc_ctc_numerator / setup->tsc_ctc_denominator;
}

/* The length of an MTC period, rounded up; 0 without MTC packets. */
uint64_t pt_clock_period(const struct capture *capture);

/* For the inner loop, in state MTC_RUNNING: the periods from the last MTC packet to @mtc. */
ALWAYS_INLINE unsigned pt_clock_periods_to(const struct pt_clock *clock, uint8_t mtc)
{
	return (uint8_t)(mtc - clock->last_mtc - 1) + 1U;
}

ALWAYS_INLINE void pt_clock_pass(struct pt_clock *clock, uint8_t mtc, unsigned periods)
{
	const struct pt_setup *setup = &clock->capture->pt;

	clock->periods += periods;
	if (likely(clock->periods))
		clock->ticks = clock->mtc_base +
			       crystal_to_ticks(setup, clock->periods << setup->mtc_period);

	clock->last_mtc = mtc;
	clock->scaled_ticks = 0;
}
