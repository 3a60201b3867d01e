/* From the passes through each node to the instructions in each function. */
#pragma once

#include "decoder/run/job.h"

typedef VEC(struct auxflow_function) function_list;

/* Hottest first. False when out of memory. */
bool list_functions(const struct crew *crew, function_list *functions);
