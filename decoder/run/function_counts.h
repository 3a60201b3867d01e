/* From the executions of each node to the instructions in each function. */
#pragma once

#include "decoder/history/view.h"
#include "decoder/walk/counts.h"

typedef VEC(struct auxflow_function) function_list;

/* Hottest first. */
bool list_functions(const struct history *history, const struct counts *counts,
		    function_list *functions);
