/*
 * Times for which a recording lacks the records of one CPU but has those of others: the data buffer
 * was full, or the file is cut short and perf had written only some of the rings. What happened on
 * that CPU has no place among the rest then, so each place where it could belong gets a gap.
 */
#pragma once

#include "decoder/history/history.h"
#include "decoder/input/stream.h"

/* Between two moments, neither included. */
struct outage {
	uint64_t begin, end;
	enum auxflow_cause cause;
	uint64_t file_offset;
	bool is_crowded; /* it has AUX records, or stands for several losses */
};

typedef VEC(struct outage) outage_list; /* rising, and apart */

bool list_outages(const struct capture *capture, const struct history *history,
		  outage_list *outages);
/* Give @track a dated loss wherever a thread may have run on a CPU whose records are missing. */
bool list_moves_in_outages(const outage_list *outages, const struct history *history,
			   struct track *track);

/* The one that has @moment, or ends with it; or NULL. */
const struct outage *outage_at(const outage_list *outages, uint64_t moment);
