/* AMD Instruction-Based Sampling, whose samples carry the raw registers. */
#pragma once

#include "decoder/capture/capture.h"
#include "formats/read/perf/cursor.h"

struct ibs_sample {
	uint64_t data_address; /* or 0 */
	char text[512];
};

/* The period that an IBS event has in its config, or 0 for any other event. */
uint64_t ibs_period(const struct event *event);

/* False if @event is not IBS, or @raw lacks the registers. */
bool decode_ibs(const struct event *event, struct cursor raw, struct ibs_sample *sample);
