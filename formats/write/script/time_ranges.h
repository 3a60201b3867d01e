/* The times that shares such as 10%/2 stand for. */
#pragma once

#include "formats/write/script/style.h"

/* None keep everything. */
struct time_ranges {
	struct {
		uint64_t start, end; /* both included */
	} items[MAX_TIME_RANGES];
	size_t count;
};

/* This may count the whole trace. It also narrows @options to the time around all the ranges. */
bool time_ranges_init(struct time_ranges *ranges, const struct script_style *style,
		      struct auxflow_options *options, struct auxflow_error *error);

/* A @time of 0 is unknown, and kept. */
static inline bool time_ranges_keep(const struct time_ranges *ranges, uint64_t time)
{
	for (size_t i = 0; i < ranges->count; i++)
		if (time >= ranges->items[i].start && time <= ranges->items[i].end)
			return true;
	return !ranges->count || !time;
}
