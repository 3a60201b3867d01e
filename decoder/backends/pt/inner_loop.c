/*
 * TNT, TIP, MTC and CYC packets are over 99% of PT. This loop reads them as packet.c does, but
 * straight into the fast cursor. A count lets bits pile up past timing packets, since it needs no
 * times.
 */
#include "decoder/backends/pt/decoder.h"
#include "decoder/backends/ticks.h"

enum {
	HEADER_MTC = 0x59,
	HEADER_TIP = 0x0d,
	HEADER_TIP_16 = 0x2d,
	HEADER_TIP_32 = 0x4d,
	GROUPS_AT_A_TIME = 3,
};

/*
 * The size of the MTC or CYC packet that it passes, or 0 for one that decoder.c must see. It sees
 * them all while MTC packets are not being counted.
 */
ALWAYS_INLINE unsigned pass_time(struct pt_clock *clock, const uint8_t *at,
				 uint64_t deadline_periods)
{
	if (unlikely(!deadline_periods))
		return 0;
	if (*at == HEADER_MTC) {
		unsigned periods = pt_clock_periods_to(clock, at[1]);

		if (unlikely(clock->periods + periods >= deadline_periods))
			return 0;
		pt_clock_pass(clock, at[1], periods);
		return 2;
	}

	unsigned more = *at >> 2 & 1;

	/* A longer one, or perhaps an OVF that has cut it short (SKD007). */
	if (unlikely((more & at[1]) || load16(at + 1) == 0xf302))
		return 0;
	uint64_t cycles = *at >> 3 | ((at[1] & 0xfeU) << 4 & -more);

	clock->cycles += cycles;
	clock->scaled_ticks += cycles * clock->cycle_scale;
	return 1 + more;
}

ALWAYS_INLINE void tell_time(struct pt_decoder *decoder, struct fast_cursor *fast,
			     struct ticker *ticker, const struct variant is)
{
	uint64_t time = pt_clock_estimate(&decoder->clock);

	if (ticker_allows(ticker, time)) {
		tick(ticker, fast, time);
	} else if (decoder->clock.tsc) {
		ticker_end(ticker);
		fast_cursor_store(fast, is);
		pt_tell_time(decoder);
		fast_cursor_load_output(fast, is);
		*ticker = ticker_begin(decoder->unit, UINT64_MAX);
	}
}

/* A count looks at no time, so it must stop short of where a filter on time changes its mind. */
static uint64_t periods_to_count(const struct pt_decoder *decoder)
{
	const struct pt_clock *clock = &decoder->clock;
	uint64_t edge = builder_next_edge(&decoder->unit->builder);

	if (edge == UINT64_MAX)
		return decoder->deadline_periods;
	if (clock->mtc_state != MTC_RUNNING)
		return 0;

	uint64_t periods =
		(edge - MIN(edge, pt_clock_estimate(clock))) / pt_clock_period(clock->capture);

	return periods > 2 ? MIN(clock->periods + periods - 2, decoder->deadline_periods) : 0;
}

/* Its branch has run, and more bits are left than a fast cursor can carry. A long TNT may explain
 * it. */
static enum walk_result take_deferred_tip(struct pt_decoder *decoder)
{
	struct window *window = &decoder->unit->window;
	struct walker *walker = pt_walker(decoder);

	if (walker->cursor.bit_count > decoder->max_deferred_bits)
		return WALK_CONTRADICTION;

	struct intel_packet tip = pt_read_packet(&decoder->reader, window->at, window->end);

	window_skip(window, tip.size);
	walker_arrive_late(walker, tip.value);
	return WALK_OK;
}

/*
 * Reads packets that start below @limit, and the TNTs after them. Each common size of TIP has a
 * branch of its own, so that the CPU guesses where the next packet starts instead of waiting to
 * learn it.
 */
ALWAYS_INLINE enum walk_result read_packets(struct pt_decoder *decoder, const uint8_t *limit,
					    const struct variant is)
{
	const uint8_t *at = decoder->unit->window.at;
	uint64_t last_ip = decoder->reader.last_ip;
	struct decisions read;
	struct fast_cursor fast = fast_cursor_load(pt_walker(decoder), &read, is);
	uint64_t last_period = is.counting ? periods_to_count(decoder) : decoder->deadline_periods;
	struct ticker ticker =
		is.counting ? (struct ticker){ 0 } : ticker_begin(decoder->unit, UINT64_MAX);
	bool is_stuck = false;

	for (;;) {
		size_t header, tnt, size;
		uint64_t ip;

		for (; (tnt = pt_short_tnt[header = *at]) &&
		       likely(read.count <= MAX_DECISIONS - SHORT_TNT_BITS);
		     at++)
			decisions_add(&read, tnt & 0xff, (unsigned)tnt >> 8);
		if (unlikely(at >= limit))
			break;
		if (header == HEADER_TIP_16) {
			ip = (last_ip & ~UINT64_C(0xffff)) | load16(at + 1);
			size = 3;
		} else if (header == HEADER_TIP_32) {
			ip = (last_ip & ~UINT64_C(0xffffffff)) | load32(at + 1);
			size = 5;
		} else if (tnt) {
			if ((is_stuck = !follow_some(&fast, &read, GROUPS_AT_A_TIME * GROUP_BITS,
						     false, is)))
				break;
			continue;
		} else if (header == HEADER_MTC || (header & 3) == 3) {
			if (!is.counting &&
			    (is_stuck = !follow_some(&fast, &read, read.count, true, is)))
				break;
			if (unlikely(!(size = pass_time(&decoder->clock, at, last_period))))
				break;
			at += size;
			if (!is.counting)
				tell_time(decoder, &fast, &ticker, is);
			continue;
		} else if ((header & 0x1f) == HEADER_TIP && pt_ip_forms[header >> 5].size > 1) {
			ip = pt_expand_ip(&pt_ip_forms[header >> 5], at + 1, last_ip);
			size = pt_ip_forms[header >> 5].size;
		} else if (!header) {
			at++;
			continue;
		} else {
			break;
		}
		if ((is_stuck = !follow_to(&fast, &read, ip, is)))
			break;
		last_ip = ip;
		at += size;
	}
	window_seek(&decoder->unit->window, at);
	decoder->reader.last_ip = last_ip;
	fast_cursor_store(&fast, is);
	if (!is.counting)
		ticker_end(&ticker);
	if (is_stuck && fast.stop == STOP_AT_TARGET)
		return take_deferred_tip(decoder);
	return fast_path_finish(fast.walker, read, is_stuck, fast.stop);
}

static FOR_NEWER_CPUS enum walk_result count(void *decoder, const uint8_t *limit)
{
	return read_packets(decoder, limit,
			    (struct variant){ .x86 = true, .uses_stack = true, .counting = true });
}

static FOR_NEWER_CPUS enum walk_result profile(void *decoder, const uint8_t *limit)
{
	return read_packets(decoder, limit,
			    (struct variant){ .x86 = true,
					      .uses_stack = true,
					      .counting = true,
					      .counts_targets = true });
}

static FOR_NEWER_CPUS enum walk_result record(void *decoder, const uint8_t *limit)
{
	return read_packets(decoder, limit, (struct variant){ .x86 = true, .uses_stack = true });
}

void pt_inner_loop(struct pt_decoder *decoder)
{
	inner_loop *counter = decoder->unit->worker->targets.slots ? profile : count;

	pt_check_walk(decoder, unit_inner_loop(decoder->unit, LONGEST_PT_PACKET, counter, record));
	/* A count has passed the timing packets by, but must still know when its flow ends. */
	if (decoder->unit->worker->executions && decoder->clock.tsc &&
	    decoder->state == PT_FOLLOWING)
		pt_tell_time(decoder);
}
