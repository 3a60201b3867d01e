/* The facts about a capture that both forms of its description show. */
#pragma once

#include "decoder/capture/capture.h"

struct named_thread {
	int32_t pid, tid;
	const char *comm; /* its last name, or "" */
	uint64_t named_at;
};

struct overview {
	const struct capture *capture;
	const struct auxflow_file *files;
	size_t file_count;

	char trace[96]; /* such as "CoreSight ETR and TRBE"; empty without trace */
	uint64_t trace_bytes, aux_records, lost_records, switch_outs;
	uint64_t truncated, overwrite, partial, collision;
	VEC(struct named_thread) threads; /* in order of appearance */
};

/* Fills in all but the first three fields. Free `threads` either way. */
bool overview_gather(struct overview *overview);

uint64_t ring_bytes(const struct ring *ring);

/* A precise event that the hardware cannot count precisely records nothing, and says nothing. */
static inline bool is_silent_precise_event(const struct event *event)
{
	return event->precise && event->period && !event->samples;
}

void describe_as_json(const struct overview *overview, FILE *out);
