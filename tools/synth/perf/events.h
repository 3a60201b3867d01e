/* The events of the recording: their attrs, ids and sample layouts. */
#pragma once

#include "common/bytes.h"

enum event {
	EVENT_TRACE,
	EVENT_SIDEBAND,
	EVENT_SAMPLES, /* only with --samples or --pebs */
};

unsigned event_count(void);
const char *event_name(enum event event);
const char *trace_pmu_name(void);
uint64_t event_sample_type(enum event event);
/* An event has one id for each ring. */
uint64_t event_id(enum event event, size_t ring);

void put_event_attr(struct bytes *out, enum event event);
void put_event_ids(struct bytes *out, enum event event, size_t ring_count);
