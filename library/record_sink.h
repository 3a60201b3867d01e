/* The sink behind auxflow_read(). */
#pragma once

#include "decoder/pipeline/run.h"

struct auxflow_summary *deliver_records(const struct auxflow_capture *capture,
					const struct auxflow_options *options,
					auxflow_records_callback *callback, void *context,
					struct auxflow_error *error);
