/* PT's address filters, which --filter and --stop give as functions of the only run. */
#pragma once

#include "common/run.h"

void filter_prepare(const struct run *run);

bool filter_traces(uint64_t address);
bool filter_stops(uint64_t address);
/* As perf records it. Empty if there is none. */
const char *filter_text(void);
