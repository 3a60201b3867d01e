#pragma once

#include "decoder/run/pass.h"

/* Decode each unit with both engines, and compare them instruction by instruction. */
bool verify_engines(const struct auxflow_capture *capture, const struct auxflow_options *options,
		    struct auxflow_verdict *verdict, struct auxflow_error *error);
