/* PT names no thread. A per-CPU ring gets it from the switch records, by time. */
#include "decoder/backends/pt/decoder.h"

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

/* Returns the end of the thread's slice. */
static uint64_t choose_at(struct pt_decoder *decoder, uint64_t time)
{
	struct unit_decoder *unit = decoder->unit;
	struct span_builder *builder = &unit->builder;
	const struct capture *capture = decoder->clock.capture;
	struct slice_range slices =
		history_slices(builder->setup->history, builder->context.cpu, time);
	struct slice slice = { 0, UINT64_MAX, unit->fragment->tid };

	/* The idle task has no user code. */
	while (slices.first < slices.end && !slices.first->tid && !capture->traces_kernel)
		slices.first++;
	if (slices.first < slices.end)
		slice = *slices.first;
	builder_set_slice(builder, slices.first < slices.end ? slices.first : NULL);
	time = MAX(time, slice.begin);

	bool is_timely = capture->pt.mtc || capture->pt.cyc;

	unit_set_thread_at(unit, slice.tid, time,
			   is_timely ? time : MIN(slice.end, unit->fragment->until));
	return slice.end;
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

void pt_choose_thread(struct pt_decoder *decoder, const uint8_t *next)
{
	struct unit_decoder *unit = decoder->unit;
	struct span_builder *builder = &unit->builder;
	const struct capture *capture = decoder->clock.capture;
	uint64_t time = time_for_sideband(&decoder->clock);

	decoder->deadline = UINT64_MAX;
	if (!builder->setup->common_clock || !time) {
		unit_set_thread(unit, unit->fragment->tid);
	} else {
		uint64_t period = pt_clock_period(capture), slice_end = choose_at(decoder, time);

		if (next &&
		    (!period || MIN(slice_end, builder->context.view.expires) - time <= 2 * period))
			slice_end = choose_at(decoder, confirmed_time(decoder, next));
		/* In user code the thread changes only while tracing is off. */
		decoder->deadline = MIN(builder->context.view.expires,
					capture->traces_kernel ? slice_end : UINT64_MAX);
	}
	pt_schedule_deadline(decoder);
	if (time)
		pt_tell_time(decoder);
}

void pt_time_passed(struct pt_decoder *decoder)
{
	if (decoder->deadline != UINT64_MAX &&
	    time_for_sideband(&decoder->clock) >= decoder->deadline)
		pt_choose_thread(decoder, NULL);
	else if (decoder->clock.tsc)
		pt_tell_time(decoder);
}
