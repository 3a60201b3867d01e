/* The field data_src: a union perf_mem_data_src, and what it means. */
#pragma once

#include "formats/write/script/lines.h"

/* Returns the end. */
char *put_data_source(char *out, const struct script_event *event);
