/*
 * Atoms and addresses are over 99% of Arm trace, and this loop is where the time goes. It does for
 * them what flow.c does, with the state in registers.
 */
#include "decoder/coresight/decoder.h"

enum {
	MAX_WAITING_ATOMS = 63 - MOST_ATOMS,
	LONGEST_ADDRESS = 9,
	HEADER_SMALL_CYCLE_COUNT = 0x10, /* with four bits of its own */
};

ALWAYS_INLINE enum walk_result run(struct etm_decoder *decoder, struct cursor *cursor,
				   const bool counting, const bool uses_stack)
{
	struct segment *segment = decoder->segment;
	struct walker *walker = &segment->tracker.walker;
	const uint8_t *at = segment->window.at;
	const uint8_t *limit = MIN(segment->window.limit, segment->window.end - LONGEST_ADDRESS);
	uint64_t *history = decoder->reader.history;
	uint64_t newest = history[0], second = history[1], third = history[2];
	enum walk_result result = WALK_OK;

	while (at < limit) {
		unsigned header = *at;

		if (header >= FIRST_ATOM_HEADER) {
			uint32_t atoms = etm_atoms[header - FIRST_ATOM_HEADER];

			if (unlikely(cursor->bit_count > MAX_WAITING_ATOMS)) {
				result = cursor_follow(cursor, walker, GOAL_MAKE_ROOM, counting,
						       uses_stack);
				if (unlikely(result) ||
				    (!counting && tracker_span_is_long(&segment->tracker)))
					break;
			}
			cursor_add_bits(cursor, atoms & 0xffffff, atoms >> 24);
			at++;
			continue;
		}

		uint64_t payload = load64(at + 1), address;
		size_t size;

		if (likely(header == HEADER_SHORT)) {
			address = etm_short_address(payload, newest);
			size = 2 + (payload >> 7 & 1);
		} else if (header == HEADER_LONG_32) {
			address = etm_long_address(payload, newest, UINT32_MAX);
			size = 5;
		} else if (header - HEADER_MATCH < 3) {
			address = header == HEADER_MATCH ? newest : header & 1 ? second : third;
			size = 1;
		} else if (header == HEADER_LONG_64) {
			address = etm_long_address(payload, newest, UINT64_MAX);
			size = 9;
		} else if ((header & 0xf0) == HEADER_SMALL_CYCLE_COUNT) {
			at++;
			continue;
		} else {
			break;
		}
		result = cursor_follow(cursor, walker, GOAL_USE_UP, counting, uses_stack);
		if (unlikely(result))
			break;
		/* With branch broadcast, an address may only repeat what the code says. */
		if (unlikely(cursor->place != NODE_AWAITING) &&
		    cursor_address(cursor, walker) != address)
			break;
		third = second;
		second = newest;
		newest = address;
		at += size;
		if (counting) {
			cursor_jump(cursor, walker, address);
			continue;
		}
		cursor_arrive(cursor, walker, address);
		if (tracker_span_is_long(&segment->tracker))
			break;
	}
	segment->window.at = at;
	history[0] = newest;
	history[1] = second;
	history[2] = third;
	return result;
}

static NOINLINE enum walk_result run_counting(struct etm_decoder *decoder)
{
	struct walker *walker = etm_walker(decoder);
	struct cursor cursor = walker->cursor;
	enum walk_result result = walker->rules ? run(decoder, &cursor, true, true)
						: run(decoder, &cursor, true, false);

	walker->cursor = cursor;
	return result;
}

static NOINLINE enum walk_result run_in_order(struct etm_decoder *decoder)
{
	return run(decoder, &etm_walker(decoder)->cursor, false, true);
}

void etm_inner_loop(struct etm_decoder *decoder)
{
	etm_check_walk(decoder, etm_walker(decoder)->mode == WALK_COUNT ? run_counting(decoder)
									: run_in_order(decoder));
}
