/* The buffers between the kernel and perf, and perf's rounds of reading them. */
#pragma once

#include "common/run.h"

#define RING_ANY UINT32_MAX

struct ring {
	uint32_t index;
	uint32_t cpu, tid; /* one of them is RING_ANY */
	struct bytes records;
	struct bytes trace; /* the next payload, which ends at head */
	uint64_t head;      /* trace bytes since the start */
	size_t trimmed;     /* BTS: bytes among those that perf will leave out */

	/* For snapshots. */
	size_t repeated;      /* how much of the trace an earlier payload had too */
	size_t last_fragment; /* its size */
	bool wraps;           /* the oldest of the new trace will be overwritten */
};

/* The caller sets the cpu and tid of each ring, and then calls rings_begin(). */
struct ring *rings_create(size_t count);
void rings_begin(const struct run *runs);
void rings_end(void);

/* Call after adding a record to @ring. */
void ring_note_record(const struct ring *ring, uint64_t time);
void ring_add_trace(struct ring *ring, const uint8_t *data, size_t size);
/* Moves the head over trace that will not reach the file. */
void ring_skip_trace(struct ring *ring, size_t size);
/* BTS: the driver pads the rest of the ring if it has no room for @size bytes. */
void ring_wrap_unless_fits(struct ring *ring, size_t size);
/* Where an overwriting PT ring keeps the byte with this running offset. */
uint64_t ring_wrapped_offset(uint64_t offset);
uint64_t ring_size(void);

bool rings_need_reading(void);
/* No later record may be older than @horizon. */
void rings_read(uint64_t horizon);
