/* The attrs of a recording, and the ids by which records name them. */
#pragma once

#include "decoder/capture/capture.h"
#include "formats/read/perf/cursor.h"
#include "formats/read/perf/format.h"

enum {
	SMALLEST_ATTR = 64
};

/* What we use of a perf_event_attr. */
struct attr {
	uint32_t type;
	uint64_t config, period, sample_type, read_format, flags;
	uint64_t branch_sample_type, user_registers, interrupt_registers;
};

struct event_table {
	VEC(struct attr) attrs;
	struct index_map by_id;
	size_t ids_added;
	bool samples_differ, trailers_differ; /* in their layout, from one event to another */
};

/* @bytes is the whole attr, of any age. */
struct attr parse_attr(struct cursor bytes);

/* The fields that end the event's records other than samples. */
static inline uint64_t trailer_fields(const struct attr *attr)
{
	return attr->flags & ATTR_SAMPLE_ID_ALL ? attr->sample_type & TRAILER_FIELDS : 0;
}

static inline unsigned count_fields(uint64_t fields)
{
	return (unsigned)__builtin_popcountll(fields);
}

static inline uint8_t attr_precision(const struct attr *attr)
{
	return (uint8_t)(attr->flags / ATTR_PRECISE_LOW & 3);
}

/* @name is the file's, for errors. */
bool add_event(struct event_table *table, const struct attr *attr, struct cursor ids,
	       const char *name, struct auxflow_error *error);
bool add_event_id(struct event_table *table, uint64_t id, uint32_t event, const char *name,
		  struct auxflow_error *error);

/* The event of the record with this @body, or NO_INDEX if its id is in no table. */
uint32_t event_of_sample(const struct event_table *table, struct cursor body);
uint32_t event_of_trailer(const struct event_table *table, struct cursor body);

void event_table_deinit(struct event_table *table);
