#include "perf/ring.h"

#include "encode/options.h"
#include "encode/report.h"
#include "hardware/frames.h"
#include "perf/abi.h"
#include "perf/file.h"

enum {
	RECORDS_WATERMARK = 256 * 1024
};

static struct {
	struct ring *all;
	size_t count;
	bool need_reading;
	uint64_t newest_time;
	uint64_t newest_at_last_round;
} rings;

struct ring *rings_create(size_t count)
{
	rings.all = allocate(count, sizeof(*rings.all));
	rings.count = count;
	for (uint32_t i = 0; i < count; i++) {
		rings.all[i].index = i;
		rings.all[i].cpu = rings.all[i].tid = RING_ANY;
		rings.all[i].records.big_endian = options.big_endian;
	}
	return rings.all;
}

void rings_begin(const struct run *runs)
{
	file_begin(runs, rings.all, rings.count);
}

uint64_t ring_size(void)
{
	uint64_t size = BIT(12);
	while (size < 4 * (options.drain + options.fragment))
		size *= 2;
	return size;
}

uint64_t ring_wrapped_offset(uint64_t offset)
{
	return offset % ring_size();
}

void ring_note_record(const struct ring *ring, uint64_t time)
{
	rings.newest_time = MAX(rings.newest_time, time);
	rings.need_reading |= ring->records.size >= RECORDS_WATERMARK;
}

void ring_add_trace(struct ring *ring, const uint8_t *data, size_t size)
{
	put_data(&ring->trace, data, size);
	ring->head += size;
	ring->last_fragment = size;
	rings.need_reading |= ring->trace.size - ring->repeated >= options.drain;
}

void ring_wrap_unless_fits(struct ring *ring, size_t size)
{
	size_t room = (options.ring - ring->head % options.ring) % options.ring;
	if (size <= room)
		return;
	/* perf cuts what precedes the ring's end down to whole records. */
	ring->trimmed += room % BTS_RECORD_SIZE;
	put_fill(&ring->trace, 0, room - room % BTS_RECORD_SIZE);
	ring->head += room;
}

/* How much of this snapshot the next will show again. */
static size_t choose_overlap(const struct ring *ring)
{
	/* The last fragment begins with a PSB, by which a PT decoder finds the overlap. */
	size_t overlap = MAX(ring->last_fragment, random_around(options.drain));
	if (options.trace != TRACE_PT)
		overlap = round_up(overlap, FRAME_SIZE);
	return MIN(overlap, ring->trace.size);
}

static void write_trace(struct ring *ring)
{
	if (!ring->trace.size)
		return;
	uint64_t offset = ring->head - ring->trace.size - ring->trimmed;
	ring->trimmed = 0;
	if (options.snapshot && options.trace == TRACE_PT)
		offset = ring_wrapped_offset(offset);
	size_t limit = options.max_payload ?: ring->trace.size;
	for (size_t done = 0; done < ring->trace.size; done += limit) {
		size_t size = MIN(limit, ring->trace.size - done);
		file_write_auxtrace(ring, offset + done, ring->trace.data + done, size,
				    rings.newest_time);
		report.payload_bytes += round_up(size, 8);
	}

	ring->wraps = options.snapshot == SNAPSHOT_WRAP ||
		      (options.snapshot == SNAPSHOT_BOTH && random_one_in(2));
	ring->repeated = options.snapshot && !ring->wraps ? choose_overlap(ring) : 0;
	bytes_drop_front(&ring->trace, ring->trace.size - ring->repeated);
}

void ring_skip_trace(struct ring *ring, size_t size)
{
	if (!size)
		return;
	write_trace(ring);
	ring->head += size;
}

bool rings_need_reading(void)
{
	return rings.need_reading;
}

void rings_read(uint64_t horizon)
{
	for (struct ring *ring = rings.all; ring < rings.all + rings.count; ring++) {
		file_write_kernel_records(&ring->records);
		ring->records.size = 0;
		write_trace(ring);
	}
	rings.need_reading = false;

	/*
	 * FINISHED_ROUND promises that nothing older than the round before it is still to come.
	 * CPUs are simulated a slice at a time, so it has to wait for those that lag.
	 */
	if (horizon >= rings.newest_at_last_round) {
		file_finish_round();
		rings.newest_at_last_round = rings.newest_time;
	}
}

void rings_end(void)
{
	rings_read(UINT64_MAX);
	file_end();
}
