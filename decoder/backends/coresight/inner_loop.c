/*
 * Atoms, addresses and timestamps are over 99% of Arm trace. This loop reads them as packet.c does,
 * but straight into the fast cursor.
 */
#include "decoder/backends/coresight/decoder.h"
#include "decoder/backends/ticks.h"

enum {
	LONGEST_ADDRESS = 9,
	LONGEST_TIMESTAMP = 10,
	GROUPS_AT_A_TIME = 2,
	HEADER_SHORT_CYCLE_COUNT = 0x0c, /* and 0x0d, with one byte more */
	HEADER_TINY_CYCLE_COUNT = 0x10,  /* with four bits of its own */
};

/*
 * A count lets atoms pile up past timestamps. All their flow gets the last time that it reached,
 * which is that of the last timestamp before an atom.
 */
struct passed_time {
	uint64_t reached;
	unsigned atoms_before; /* of those that are still to be followed */
};

ALWAYS_INLINE void pass_time(struct passed_time *passed, const struct ticker *ticker,
			     struct decisions read)
{
	passed->reached = read.count != passed->atoms_before ? ticker->time : passed->reached;
	passed->atoms_before = read.count;
}

/*
 * Reads packets that start below @limit, and the atoms after them. Each size of address has a
 * branch of its own, so that the CPU guesses where the next packet starts instead of waiting to
 * learn it.
 */
ALWAYS_INLINE enum walk_result read_packets(struct etm_decoder *decoder, const uint8_t *limit,
					    const struct variant is)
{
	uint64_t *history = decoder->reader.history;
	uint64_t newest = history[0], second = history[1], third = history[2];
	const uint8_t *at = decoder->unit->window.at;
	struct decisions read;
	struct fast_cursor fast = fast_cursor_load(etm_walker(decoder), &read, is);
	struct ticker ticker = ticker_begin(decoder->unit, etm_deadline(decoder));
	struct passed_time passed = { ticker.time, read.count };
	bool is_stuck = false;

	for (;;) {
		uint64_t address;
		size_t header, size;

		for (; (header = *at) >= FIRST_ATOM_HEADER &&
		       likely(read.count <= MAX_DECISIONS - MOST_ATOMS);
		     at++)
			decisions_add(&read, etm_atoms[header - FIRST_ATOM_HEADER] & 0xffffff,
				      etm_atoms[header - FIRST_ATOM_HEADER] >> 24);
		if (unlikely(at >= limit))
			break;
		if (is.aarch32 && header == HEADER_SHORT + 1 && at[1] & 0x80) {
			address = etm_thumb_address(load16(at + 1), newest, 0xffff);
			size = 3;
		} else if (is.aarch32 && header == HEADER_SHORT + 1) {
			address = etm_thumb_address(at[1], newest, 0xff);
			size = 2;
		} else if (is.aarch32 && header == HEADER_LONG_32 + 1) {
			address = etm_thumb_address(load32(at + 1), 0, UINT32_MAX);
			size = 5;
		} else if (header == HEADER_SHORT && at[1] & 0x80) {
			address = etm_short_address(load16(at + 1) | 0x80U, newest);
			size = 3;
		} else if (header == HEADER_SHORT) {
			address = etm_short_address(at[1] & 0x7fU, newest);
			size = 2;
		} else if (header == HEADER_TIMESTAMP) {
			uint64_t timestamp = decoder->reader.timestamp;
			const uint8_t *end = etm_update_timestamp(at + 1, &timestamp);
			uint64_t time = etm_time(decoder->unit, timestamp);

			if (!ticker_allows(&ticker, time))
				break;
			if (is.counting) {
				pass_time(&passed, &ticker, read);
				ticker.time = time;
			} else if ((is_stuck = !follow_some(&fast, &read, read.count, true, is))) {
				break;
			} else {
				tick(&ticker, &fast, time);
			}
			decoder->reader.timestamp = timestamp;
			at = end;
			continue;
		} else if (header == HEADER_LONG_32) {
			address = etm_long_address(load32(at + 1), is.aarch32 ? 0 : newest,
						   UINT32_MAX);
			size = 5;
		} else if (header >= FIRST_ATOM_HEADER) {
			passed.atoms_before -= GROUPS_AT_A_TIME * GROUP_BITS;
			if ((is_stuck = !follow_some(&fast, &read, GROUPS_AT_A_TIME * GROUP_BITS,
						     false, is)))
				break;
			continue;
		} else if (header - HEADER_MATCH < 3) {
			address = header == HEADER_MATCH ? newest : header & 1 ? second : third;
			size = 1;
		} else if (header == HEADER_LONG_64) {
			address = etm_long_address(load64(at + 1), newest, UINT64_MAX);
			size = LONGEST_ADDRESS;
		} else if ((header & ~0xfU) == HEADER_TINY_CYCLE_COUNT ||
			   (header & ~1U) == HEADER_SHORT_CYCLE_COUNT) {
			if (unlikely(!decoder->counts_cycles))
				break;
			decoder->cycles +=
				decoder->reader.cycle_threshold +
				(header < HEADER_TINY_CYCLE_COUNT ? at[1] & 15U : header & 3);
			at += header < HEADER_TINY_CYCLE_COUNT ? 2 : 1;
			continue;
		} else {
			break;
		}
		passed.atoms_before -= read.count;
		if ((is_stuck = !follow_to(&fast, &read, address, is)))
			break;
		third = second;
		second = newest;
		newest = address;
		at += size;
	}
	window_seek(&decoder->unit->window, at);
	history[0] = newest;
	history[1] = second;
	history[2] = third;
	fast_cursor_store(&fast, is);
	ticker_end(&ticker);
	if (is.counting) {
		pass_time(&passed, &ticker, read);
		builder_date(ticker.builder, passed.reached);
	}

	return fast_path_finish(fast.walker, read, is_stuck, fast.stop);
}

#define DEFINE_VARIANT(name, ...)                                                        \
	static FOR_NEWER_CPUS enum walk_result name(void *decoder, const uint8_t *limit) \
	{                                                                                \
		return read_packets(decoder, limit, (struct variant){ __VA_ARGS__ });    \
	}

struct loops {
	inner_loop *count, *profile, *record;
};

#define DEFINE_LOOPS(name, ...)                                                               \
	DEFINE_VARIANT(count_##name, .counting = true, __VA_ARGS__)                           \
	DEFINE_VARIANT(profile_##name, .counting = true, .counts_targets = true, __VA_ARGS__) \
	DEFINE_VARIANT(record_##name, __VA_ARGS__)                                            \
	static const struct loops name = { count_##name, profile_##name, record_##name };

DEFINE_LOOPS(a64, .aarch32 = false)
DEFINE_LOOPS(a64_with_stack, .uses_stack = true)
DEFINE_LOOPS(aarch32, .aarch32 = true)
DEFINE_LOOPS(aarch32_with_stack, .aarch32 = true, .uses_stack = true)

void etm_inner_loop(struct etm_decoder *decoder)
{
	const struct walker *walker = etm_walker(decoder);
	const struct loops *loops = isa_is_aarch32(walker->isa)
					    ? walker->rules ? &aarch32_with_stack : &aarch32
				    : walker->rules ? &a64_with_stack
						    : &a64;
	uint64_t timestamp = decoder->reader.timestamp;

	etm_check_walk(decoder, unit_inner_loop(decoder->unit, LONGEST_TIMESTAMP,
						walker->worker->targets.slots ? loops->profile
									      : loops->count,
						loops->record));
	if (decoder->reader.timestamp != timestamp)
		etm_end_ticks(decoder);
}
