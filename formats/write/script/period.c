#include "formats/write/script/period.h"

static uint64_t to_ticks(const struct time_conversion *conversion, uint64_t nanoseconds)
{
	if (!conversion->valid || !conversion->multiplier)
		return nanoseconds;
	return (uint64_t)(((unsigned __int128)nanoseconds << conversion->shift) /
			  conversion->multiplier);
}

struct period period_of(const struct script_style *style)
{
	const struct itrace *itrace = &style->request.itrace;
	const struct capture *capture = &style->capture->recorded;
	struct period period = { .length = MAX(itrace->period, 1),
				 .is_time = itrace->period && itrace->unit != PERIOD_INSTRUCTIONS &&
					    capture->pmu == PMU_INTEL_PT };

	/* On CoreSight, perf takes any period for a number of instructions. */
	if (!period.is_time)
		return period;
	if (itrace->unit == PERIOD_NANOSECONDS)
		period.length = MAX(to_ticks(&capture->time_conversion, period.length), 1);
	period.length = UINT64_C(1) << (63 - __builtin_clzll(period.length));
	return period;
}

uint64_t period_restart(struct period_clock *clock, const struct period *period)
{
	uint64_t instructions = clock->unsampled;

	clock->unsampled = 0;
	clock->period_start =
		MAX(clock->ticks & -period->length, clock->period_start + period->length);
	return instructions;
}
