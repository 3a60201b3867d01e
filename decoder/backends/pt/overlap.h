/* PT snapshots have no stream position, and one can repeat the end of the last. */
#pragma once

#include "decoder/input/stream.h"

/*
 * How many bytes at the start of @newer the end of @older already has; 0 if it shares no PSB with
 * it. The count may exceed @newer's size. False with errno set.
 */
bool pt_snapshot_overlap(const struct extent *older, const struct extent *newer, uint64_t *overlap);
