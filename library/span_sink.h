/* The flow as spans of paths, which are the decoder's own steps: nothing is copied or expanded. */
#pragma once

#include "decoder/run/pass.h"

struct auxflow_summary *deliver_spans(const struct auxflow_capture *capture,
				      const struct auxflow_options *options,
				      auxflow_spans_callback *callback, void *context,
				      struct auxflow_error *error);
