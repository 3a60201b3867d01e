/* `dump`: the container's records, and after each payload its packets. */
#pragma once

#include "decoder/run/pass.h"

bool dump_capture(const struct auxflow_capture *capture, FILE *out, struct auxflow_error *error);
