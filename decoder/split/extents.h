/* A ring's payloads, without their padding and without the bytes that two of them share. */
#pragma once

#include "decoder/split/split.h"

/* The ring bytes that an AUX record names. */
struct named_range {
	uint64_t begin, end;
	const struct aux_record *record;
};

typedef VEC(struct named_range) range_list;

/* By `begin`, and not overlapping. */
bool list_ranges(const struct ring *ring, range_list *ranges);

/* Both append to the split's extents, rising in `ring_offset`, and give false with errno set. */
bool add_extents(struct split *split, const struct capture *capture, const struct driver *driver,
		 const struct ring *ring, const range_list *ranges);
/* Snapshots that have no offsets get some here, with a hole where one does not continue. */
bool add_snapshot_extents(struct split *split, const struct capture *capture,
			  const struct driver *driver, const struct ring *ring);

/* The whole records of each payload, one after the other. */
bool add_record_extents(struct split *split, const struct capture *capture,
			const struct driver *driver, const struct ring *ring);
