/*
 * perf writes the rings of all CPUs in turn, so a file that is cut short has the last moments of
 * some CPUs and not of others. A thread that arrives on one then may have run on another meanwhile.
 */
#pragma once

#include "decoder/stream/stream.h"

/* Up to this moment the file has the records of every CPU. UINT64_MAX unless it is cut short. */
uint64_t records_complete_until(const struct capture *capture);

/* Give @track a dated loss for each such arrival. False when out of memory. */
bool list_doubtful_arrivals(const struct capture *capture, const struct history *history,
			    struct track *track);
