#include "decoder/backends/pt/clock.h"

enum {
	TSC_BITS = 56,
	TMA_CTC_BITS = 16
};

static bool counts_periods(const struct pt_setup *setup)
{
	return setup->mtc && setup->tsc_ctc_numerator && setup->tsc_ctc_denominator;
}

static void set_tsc(struct pt_clock *clock, uint64_t low, uint64_t reference)
{
	/* The packet lacks the top byte: take the one that lands nearest the reference. */
	clock->tsc = reference ? reference + (uint64_t)sign_extend(low - reference, TSC_BITS) : low;
	clock->ticks = clock->tsc;
	clock->mtc_state = MTC_IGNORED;
	clock->scaled_ticks = 0;
}

static void align_crystal(struct pt_clock *clock, uint64_t tma)
{
	const struct pt_setup *setup = &clock->capture->pt;
	uint64_t crystal = tma & 0xffff, fast_counter = tma >> 24 & 0x1ff;

	if (!clock->tsc || !counts_periods(setup))
		return;
	clock->mtc_base = clock->tsc - fast_counter -
			  crystal_to_ticks(setup, crystal & low_bits(setup->mtc_period));
	clock->last_mtc = (uint8_t)(crystal >> setup->mtc_period);
	clock->periods = 0;
	clock->ticks = clock->tsc;
	clock->mtc_state = MTC_FIRST;
}

static void pass_periods(struct pt_clock *clock, uint8_t mtc)
{
	if (clock->mtc_state == MTC_RUNNING) {
		pt_clock_pass(clock, mtc, pt_clock_periods_to(clock, mtc));
	} else if (clock->mtc_state == MTC_FIRST) {
		/* With long periods the TMA held only the low bits of the last MTC. */
		unsigned known = MIN(8U, TMA_CTC_BITS - (unsigned)clock->capture->pt.mtc_period);

		pt_clock_pass(clock, mtc,
			      (unsigned)((uint8_t)(mtc - clock->last_mtc) & low_bits(known)));
		clock->mtc_state = MTC_RUNNING;
	}
}

bool pt_clock_update(struct pt_clock *clock, const struct intel_packet *packet, uint64_t reference)
{
	uint32_t ratio = packet->value & 0xff;

	switch (packet->type) {
	case PT_TSC:
		set_tsc(clock, packet->value, reference);
		return true;
	case PT_TMA:
		align_crystal(clock, packet->value);
		return true;
	case PT_MTC:
		pass_periods(clock, (uint8_t)packet->value);
		return true;
	case PT_CYC:
		clock->cycles += packet->value;
		clock->scaled_ticks += packet->value * clock->cycle_scale;
		return true;
	case PT_CBR:
		clock->ratio = (uint8_t)ratio;
		clock->cycle_scale = ratio ? ((uint32_t)clock->capture->pt.max_non_turbo_ratio
					      << CYCLE_SCALE_SHIFT) /
						     ratio
					   : 0;
		return true;
	default:
		return false;
	}
}

uint64_t pt_clock_period(const struct capture *capture)
{
	struct time_conversion rate = { .shift = capture->time_conversion.shift,
					.multiplier = capture->time_conversion.multiplier };

	if (!counts_periods(&capture->pt))
		return 0;
	return ticks_to_time(&rate,
			     crystal_to_ticks(&capture->pt, 1U << capture->pt.mtc_period) + 1) +
	       1;
}
