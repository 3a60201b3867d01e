/*
 * In snapshot mode, SPE's records and payloads give positions inside the ring, so those of
 * different laps look alike. This makes running totals of them, which CoreSight has anyway.
 */
#include "formats/read/perf/reading.h"

/* A larger offset is no position in a ring. */
#define LARGEST_RING (UINT64_C(1) << 40)

/* A power of two. It matters only after a lap, and by then the records show it. 0 if unknown. */
static uint64_t ring_size(const struct ring *ring)
{
	uint64_t most = 1, size = 4096;

	vec_foreach (record, &ring->records) {
		if (record->size > record->offset)
			return 0;
		most = MAX(most, record->offset);
	}
	vec_foreach (payload, &ring->payloads)
		most = MAX(most, payload->size);
	while (size < most && size < LARGEST_RING)
		size *= 2;
	return size < LARGEST_RING ? size : 0;
}

/* The first total from @least on that lies at @position of a ring of @size. */
static uint64_t total_at(uint64_t position, uint64_t least, uint64_t size)
{
	return least + ((position - least) & (size - 1));
}

static void unwrap_ring(struct ring *ring, uint64_t size)
{
	/* The first snapshot may reach back to before the first lap. */
	uint64_t head = size;
	size_t next = 0;

	for (size_t i = 0; i <= ring->payloads.count; i++) {
		struct payload *payload =
			i < ring->payloads.count ? &ring->payloads.items[i] : NULL;

		for (; next < ring->records.count; next++) {
			struct aux_record *record = &ring->records.items[next];

			if (payload && record->file_offset > payload->file_offset)
				break;
			head = record->offset =
				total_at(record->offset - record->size, head, size) + record->size;
		}
		/* It ends at the head, or at a record that perf had not yet read. */
		if (payload)
			payload->offset = total_at(payload->offset, head - payload->size, size);
	}
}

void unwrap_spe_snapshots(struct capture *capture)
{
	vec_foreach (ring, &capture->rings) {
		if (capture->pmu != PMU_ARM_SPE || !ring->records.count ||
		    !(ring->records.items[0].flags & AUX_OVERWRITE))
			continue;

		uint64_t size = ring_size(ring);

		capture->snapshot_mode = true;
		if (size)
			unwrap_ring(ring, size);
	}
}
