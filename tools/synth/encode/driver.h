/* The kernel's trace driver: starts and stops the trace units, and decides when fragments end. */
#pragma once

#include "encode/sink.h"

/* Makes a source for each ring, and their sinks. */
void driver_create(size_t ring_count);
struct source *driver_source(const struct ring *ring);

/* Call before each return to user code. @new_event: the thread has not run on this CPU before. */
void driver_start(struct source *source, const struct moment *at, bool new_event);

static inline bool source_is_full(const struct source *source)
{
	return source->encoder->stream.pending.size >= source->limit;
}

/* Ends fragments of a full source while it runs, if it can. Returns true if that made room. */
bool driver_cut(struct source *source, const struct moment *at);
/* Serves a full source. Returns false if only a context switch can empty it. */
bool driver_interrupt(struct source *source, const struct moment *at);
void driver_switch_out(struct source *source, const struct moment *at);

/* Returns the newest trace, for a sample to carry. */
const struct bytes *driver_sample_trace(struct source *source, const struct moment *at);

void driver_finish(void);
