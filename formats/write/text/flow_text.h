/* The sink that writes the flow as lines: text, CSV or JSON Lines, plain or compressed. */
#pragma once

#include "decoder/run/pass.h"

struct auxflow_summary *write_flow_text(const struct auxflow_capture *capture,
					const struct auxflow_options *options,
					const struct auxflow_output *output, int fd,
					struct auxflow_error *error);
