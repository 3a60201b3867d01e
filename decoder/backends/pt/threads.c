/* PT names no thread. A per-CPU ring gets it from the switch records. */
#include "decoder/backends/pt/decoder.h"

enum {
	/* Nanoseconds. With longer MTC periods, a thread can come and go between two of them. */
	LONGEST_FINE_PERIOD = 4000
};

/* With no MTC packets, an estimate from cycles is the best there is. */
static uint64_t time_for_sideband(const struct pt_clock *clock)
{
	return clock->capture->pt.mtc ? pt_clock_true_time(clock) : pt_clock_estimate(clock);
}

/*
 * The clock only tells a time before tracing came on, and a switch may lie between. The first
 * true time after it, if tracing is still on by then, is one at which the thread was running.
 */
static uint64_t confirmed_time(const struct pt_decoder *decoder, const uint8_t *at)
{
	struct packets_ahead ahead = pt_packets_from(&decoder->unit->window, decoder->reader, at);
	struct pt_clock clock = decoder->clock;

	for (struct intel_packet packet; pt_peek(&ahead, &packet) && packet.type != PT_PGD;) {
		pt_clock_update(&clock, &packet, decoder->unit->fragment->reference);
		if (packet.type == PT_MTC || packet.type == PT_TSC)
			return pt_clock_true_time(&clock);
	}
	return time_for_sideband(&decoder->clock);
}

void pt_schedule_deadline(struct pt_decoder *decoder)
{
	const struct pt_clock *clock = &decoder->clock;

	decoder->deadline_periods = clock->mtc_state == MTC_RUNNING ? UINT64_MAX : 0;
	if (clock->mtc_state == MTC_RUNNING && decoder->deadline != UINT64_MAX) {
		uint64_t left =
			decoder->deadline - MIN(decoder->deadline, pt_clock_true_time(clock));

		decoder->deadline_periods = clock->periods + left / pt_clock_period(clock->capture);
	}
}

static bool is_timely(const struct capture *capture)
{
	return capture->pt.mtc || capture->pt.cyc;
}

uint64_t pt_latest_time(const struct pt_decoder *decoder)
{
	uint64_t period = pt_clock_period(decoder->clock.capture),
		 time = pt_clock_true_time(&decoder->clock);

	if (!time || !decoder->unit->setup->flow.common_clock)
		return UINT64_MAX;
	if (period)
		return time + 2 * period;
	return decoder->clock.capture->pt.cyc
		       ? pt_clock_estimate(&decoder->clock) + LONGEST_FINE_PERIOD
		       : UINT64_MAX;
}

static void enter_slice(struct pt_decoder *decoder, struct slice_range slices, uint64_t time)
{
	struct unit_decoder *unit = decoder->unit;
	const struct capture *capture = decoder->clock.capture;

	unit_enter_slice(unit, slices, time, is_timely(capture) ? time : unit->fragment->until);
	/* In user code the thread changes only while tracing is off. */
	decoder->deadline = MIN(unit->builder.context.view.expires,
				capture->traces_kernel ? slices_handover(slices) : UINT64_MAX);
}

static void choose_by_time(struct pt_decoder *decoder, uint64_t time, const uint8_t *next)
{
	struct unit_decoder *unit = decoder->unit;
	uint64_t period = pt_clock_period(decoder->clock.capture);
	struct slice_range slices = unit_slices_at(unit, time);

	enter_slice(decoder, slices, time);
	if (next && (!period || MIN(slices.first ? slices.first->end : UINT64_MAX,
				    unit->builder.context.view.expires) -
						time <=
					2 * period)) {
		time = confirmed_time(decoder, next);
		enter_slice(decoder, unit_slices_at(unit, time), time);
	}
}

/* Whether the slice may end before the next PSB, which is the next to tell the time. */
static bool may_switch_unseen(struct pt_decoder *decoder)
{
	struct unit_decoder *unit = decoder->unit;
	struct slice_range slices = unit->thread.slices;

	if (slices_handover(slices) == UINT64_MAX || slices.first->end >= unit->fragment->until)
		return false;
	if (!decoder->next_psb_time) {
		const uint8_t *psb = pt_load_next_psb(&unit->window);

		decoder->next_psb_time =
			(psb && psb < unit->window.end ? pt_psb_time(decoder, psb) : 0)
				?: unit->fragment->until;
	}
	return slices.first->end < MIN(decoder->next_psb_time, unit->fragment->until);
}

static void choose_with_kernel(struct pt_decoder *decoder, uint64_t time)
{
	struct unit_decoder *unit = decoder->unit;
	struct slice_range slices = unit->thread.slices;

	enter_slice(decoder,
		    slices.first && time < slices_handover(slices) ? slices
								   : unit_slices_at(unit, time),
		    time);

	bool sees_switches = pt_walker(decoder)->watch.address && decoder->state != PT_LOST &&
			     !decoder->clock.capture->pt.address_filters;

	unit->thread.is_undecided =
		!is_timely(decoder->clock.capture) && !sees_switches && may_switch_unseen(decoder);
}

static void tell_choice(struct pt_decoder *decoder)
{
	pt_schedule_deadline(decoder);
	if (decoder->clock.tsc)
		pt_tell_time(decoder);
}

void pt_choose_thread(struct pt_decoder *decoder, uint64_t ip)
{
	struct unit_decoder *unit = decoder->unit;
	const struct capture *capture = decoder->clock.capture;
	uint64_t time = unit->setup->flow.common_clock ? time_for_sideband(&decoder->clock) : 0;
	bool is_fine =
		capture->pt.mtc ? pt_clock_period(capture) <= LONGEST_FINE_PERIOD : capture->pt.cyc;

	decoder->deadline = UINT64_MAX;
	if (time && capture->traces_kernel)
		choose_with_kernel(decoder, time);
	else if (time && (is_fine || !unit_slices_at(unit, time).first))
		choose_by_time(decoder, time, ip ? unit->window.at : NULL);
	else
		unit_find_thread(unit, ip, time, pt_latest_time(decoder));
	tell_choice(decoder);
}

void pt_forget_thread(struct pt_decoder *decoder)
{
	struct slice_range *slices = &decoder->unit->thread.slices;

	/* A clock that stands still between two PSBs knows less than the flow so far. */
	if (slices->first && (is_timely(decoder->clock.capture) ||
			      pt_clock_true_time(&decoder->clock) >= slices->first->end))
		slices->first = NULL;
}

void pt_reach_switch(struct unit_decoder *unit)
{
	struct pt_decoder *decoder = (struct pt_decoder *)unit->backend_state;

	if (!unit_pass_switch(unit, pt_latest_time(decoder)))
		return;
	enter_slice(decoder, unit->thread.slices, time_for_sideband(&decoder->clock));
	tell_choice(decoder);
}

uint64_t pt_psb_time(const struct pt_decoder *decoder, const uint8_t *psb)
{
	struct psb_statement stated = pt_peek_psb(&decoder->unit->window, psb);
	struct pt_clock clock = { .capture = decoder->clock.capture };

	if (stated.tsc.type == PT_TSC && !stated.in_guest)
		pt_clock_update(&clock, &stated.tsc, decoder->unit->fragment->reference);
	return pt_clock_true_time(&clock);
}

void pt_time_passed(struct pt_decoder *decoder)
{
	if (decoder->deadline != UINT64_MAX &&
	    time_for_sideband(&decoder->clock) >= decoder->deadline)
		pt_choose_thread(decoder, 0);
	else if (decoder->clock.tsc)
		pt_tell_time(decoder);
}
