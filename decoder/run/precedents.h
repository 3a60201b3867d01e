/* Evidence on one burst that lies in the others. These give false without memory. */
#pragma once

#include "decoder/run/stays.h"

/* Sets `is_fresh` and `may_start_thread`. */
bool compare_addresses(struct surveyed_stream *streams, size_t count);

/*
 * Tracing often restarts with a sync point, and a call that had to wait often goes on by another
 * path than one that did not. Some calls nearly always wait. Sets `usually` and `usually_blocks`
 * where nearly all of many such decided bursts agree.
 */
bool compare_paths(struct surveyed_stream *streams, size_t count, const stay_list *stays);
