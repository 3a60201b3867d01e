/* From the executions of each node to the instructions in each function. */
#pragma once

#include "decoder/history/view.h"
#include "decoder/walk/counts.h"

typedef VEC(struct auxflow_function) function_list;

/* Counts know only images. The first DSO that has one gives it its name. */
bool index_dsos_by_image(const struct history *history, struct index_map *index);

bool list_functions(const struct history *history, const struct counts *counts,
		    function_list *functions);
