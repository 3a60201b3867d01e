/* The lines that are no events of the flow: errors, and the records of the sideband. */
#pragma once

#include "formats/write/script/time_ranges.h"

/* The records that are shown, in the order of their moments. */
struct record_queue {
	const struct script_style *style;
	VEC(const struct sideband *) records;
	size_t next;
};

/* Those that give bool give false when out of memory. Free `records` either way. */
bool record_queue_init(struct record_queue *queue, const struct script_style *style,
		       const struct auxflow_options *filters, const struct time_ranges *ranges);

/* Take the next record if it comes before @span, or if that is NULL. Else NULL. */
const struct sideband *next_record(struct record_queue *queue, const struct span_view *span);
bool write_record(const struct script_style *style, const struct sideband *record,
		  byte_buffer *out);

bool write_error(const struct script_style *style, const struct span_view *span, byte_buffer *out);
