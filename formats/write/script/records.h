/* The lines that are no events of the flow: errors, and the records of the sideband. */
#pragma once

#include "formats/write/script/style.h"

/* The records that are shown, in the order of their moments. */
struct record_queue {
	const struct script_style *style;
	VEC(const struct sideband *) records;
	size_t next;
};

/* All give false when out of memory. Free `records` either way. */
bool record_queue_init(struct record_queue *queue, const struct script_style *style,
		       const struct auxflow_options *filters);

/* Append the records that come before @span, or all that are left if it is NULL. */
bool write_records(struct record_queue *queue, const struct span_view *span, byte_buffer *out);

bool write_error(const struct script_style *style, const struct span_view *span, byte_buffer *out);
