/* The sink that writes the flow as perf script does. */
#pragma once

#include "decoder/run/pass.h"

struct auxflow_summary *write_script(const struct auxflow_capture *capture,
				     const struct auxflow_options *options,
				     const struct auxflow_script *script, int fd,
				     struct auxflow_error *error);
