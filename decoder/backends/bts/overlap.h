/* BTS snapshots have no stream position, and one can repeat the end of the last. */
#pragma once

#include "decoder/input/stream.h"

/*
 * The longest start of @newer that @older ends with, in bytes. In a loop that may be more than was
 * repeated, but it is never less. Both hold whole records. False with errno set.
 */
bool bts_snapshot_overlap(const struct extent *older, const struct extent *newer,
			  uint64_t *overlap);
