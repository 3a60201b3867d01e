#pragma once

#include "batch.h"

/*
 * A hash of what an output is made from. Take the first before the capture is opened, so that a
 * change in between makes the output out of date, and add the code once it is open.
 */
uint64_t stamp_input(char *input, const struct arguments *arguments);
uint64_t stamp_code(uint64_t stamp, struct auxflow_capture *capture);
