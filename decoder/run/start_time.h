/* When a capture's trace starts, and times that count from there. */
#pragma once

#include "decoder/run/pass.h"

/* The `first_time` of a summary without filters, found without decoding the rest. */
bool find_start_time(const struct auxflow_capture *capture, unsigned jobs, uint64_t *start,
		     struct auxflow_error *error);

/* Make the relative times in @options absolute. */
bool resolve_times(const struct auxflow_capture *capture, struct auxflow_options *options,
		   struct auxflow_error *error);
