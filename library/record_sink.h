/* The sink behind auxflow_read() and feeds. */
#pragma once

#include "decoder/run/pass.h"

struct record_sink {
	struct sink sink; /* first, so that a pointer to it is one to the whole */
	struct graph *graph;
	auxflow_records_callback *callback;
	void *context;
};

struct record_sink record_sink_for(struct graph *graph, auxflow_records_callback *callback,
				   void *context);

struct auxflow_summary *deliver_records(const struct auxflow_capture *capture,
					const struct auxflow_options *options,
					auxflow_records_callback *callback, void *context,
					struct auxflow_error *error);
