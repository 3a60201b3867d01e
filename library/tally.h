#pragma once

#include "decoder/run/pass.h"

/* auxflow_tally_add(), with options that are checked. */
struct auxflow_summary *tally_capture(struct auxflow_tally *tally,
				      const struct auxflow_capture *capture,
				      const struct auxflow_options *options,
				      struct auxflow_error *error);
