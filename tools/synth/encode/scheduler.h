#pragma once

#include "encode/workload.h"

/* Runs every thread to its end. @rings has one ring for each thread, or for each CPU. */
void scheduler_run(struct workload *workload, struct ring *rings);
