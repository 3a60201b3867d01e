/*
 * TNT, TIP, MTC and CYC packets are over 99% of PT, and this loop is where the time goes. It does
 * for them what decoder.c does, with the state in registers. When only counting, it lets
 * bits pile up past timing packets, since no instruction needs its time.
 */
#include "decoder/pt/decoder.h"

enum {
	HEADER_MTC = 0x59,
	HEADER_TIP = 0x0d,
	MAX_WAITING_BITS = 63 - SHORT_TNT_BITS
};

/* The bits so far came before the timing packet that was just read. */
static enum walk_result date_flow(struct pt_decoder *decoder)
{
	struct walker *walker = pt_walker(decoder);
	enum walk_result result = walker->cursor.bit_count ? walker_flush(walker) : WALK_OK;

	if (result > WALK_NEEDS_TARGET)
		return result;
	pt_time_passed(decoder);
	return WALK_OK;
}

ALWAYS_INLINE enum walk_result run(struct pt_decoder *decoder, struct cursor *cursor,
				   const bool counting)
{
	struct segment *segment = decoder->segment;
	struct walker *walker = &segment->tracker.walker;
	const uint8_t *at = segment->window.at;
	const uint8_t *limit = MIN(segment->window.limit, segment->window.end - LONGEST_PT_PACKET);
	uint64_t last_ip = decoder->reader.last_ip;
	enum walk_result result = WALK_OK;

	while (at < limit) {
		unsigned header = *at, tnt = pt_short_tnt[header];

		if (tnt) {
			if (unlikely(cursor->bit_count > MAX_WAITING_BITS)) {
				result = cursor_follow(cursor, walker, GOAL_MAKE_ROOM, counting,
						       true);
				if (unlikely(result) ||
				    (!counting && tracker_span_is_long(&segment->tracker)))
					break;
			}
			cursor_add_bits(cursor, tnt & 0xff, tnt >> 8);
			at++;
		} else if ((header & 0x1f) == HEADER_TIP) {
			const struct pt_ip_form *form = &pt_ip_forms[header >> 5];

			if (unlikely(form->size <= 1))
				break;
			result = cursor_follow(cursor, walker, GOAL_REACH_BRANCH, counting, true);
			if (unlikely(result ||
				     (result = pt_check_deferred(decoder, cursor->bit_count))))
				break;
			last_ip = pt_expand_ip(form, at + 1, last_ip);
			at += form->size;
			if (counting) {
				cursor_jump(cursor, walker, last_ip);
				continue;
			}
			cursor_arrive(cursor, walker, last_ip);
			if (tracker_span_is_long(&segment->tracker))
				break;
		} else if (header == HEADER_MTC) {
			unsigned periods = pt_clock_periods_to(&decoder->clock, at[1]);

			if (decoder->clock.periods + periods >= decoder->deadline_periods)
				break;
			pt_clock_pass(&decoder->clock, at[1], periods);
			at += 2;
			if (!counting && (result = date_flow(decoder)))
				break;
		} else if ((header & 3) == 3) {
			/* Of one or two bytes. A longer one is rare. */
			unsigned more = header >> 2 & 1;

			if (unlikely(more & at[1]))
				break;
			decoder->clock.scaled_ticks +=
				(uint64_t)(header >> 3 | (at[1] >> 1 << 5 & -more)) *
				decoder->clock.cycle_scale;
			at += 1 + more;
			if (!counting && (result = date_flow(decoder)))
				break;
		} else if (!header) {
			at++;
		} else {
			break;
		}
	}
	segment->window.at = at;
	decoder->reader.last_ip = last_ip;
	return result;
}

static NOINLINE enum walk_result run_counting(struct pt_decoder *decoder)
{
	struct walker *walker = pt_walker(decoder);
	struct cursor cursor = walker->cursor;
	enum walk_result result = run(decoder, &cursor, true);

	walker->cursor = cursor;
	return result;
}

static NOINLINE enum walk_result run_in_order(struct pt_decoder *decoder)
{
	return run(decoder, &pt_walker(decoder)->cursor, false);
}

void pt_inner_loop(struct pt_decoder *decoder)
{
	const struct tracker *tracker = &decoder->segment->tracker;
	/* Without MTC packets, the cycles are what brings a deadline. */
	bool needs_each_time = filter_has_time(tracker->setup->options) ||
			       (!decoder->clock.capture->pt.mtc && decoder->deadline != UINT64_MAX);

	pt_check_walk(decoder, tracker->walker.mode == WALK_COUNT && !needs_each_time
				       ? run_counting(decoder)
				       : run_in_order(decoder));
}
