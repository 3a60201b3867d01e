/* A trace sink: turns the bytes of its trace units into fragments and AUX records. */
#pragma once

#include "encode/fault.h"
#include "hardware/encoder.h"
#include "perf/records.h"

/* A trace unit. There is one for each ring, so with per-thread rings it follows its thread. */
struct source {
	struct encoder *encoder;
	struct sink *sink;
	struct moment last; /* when the driver last dealt with it */
	bool running;
	size_t limit; /* with this many pending bytes, it needs the driver */

	/* For --aux-samples. */
	struct bytes window;
	uint64_t sampled_sync; /* the newest sync point at the time of the last sample */
};

enum pause_phase {
	BEFORE_PAUSE,
	IN_PAUSE,
	AFTER_PAUSE,
};

struct sink {
	VEC(struct source *) sources; /* only an ETR has more than one */
	enum trace_kind kind;
	uint64_t drained_at;

	/* The fragment that is being made. */
	const struct fault *fault; /* NULL if none is */
	size_t capacity;
	struct bytes fragment;
	enum pause_phase phase;
};

/* Begins a fragment, unless one is being made. */
void sink_open(struct sink *sink, enum trace_kind kind);
size_t sink_pending(const struct sink *sink);

/* Whether the fragment can end while the unit runs on. */
bool sink_can_cut(const struct sink *sink);
void sink_cut(struct sink *sink, const struct moment *at);

/* Begins or ends the pause of PAUSE_INSIDE. Returns false if there is none to come. */
bool sink_toggle_pause(struct sink *sink);

/* Ends the fragment with all pending bytes. Every source must be stopped. */
void sink_close(struct sink *sink, const struct moment *at);
