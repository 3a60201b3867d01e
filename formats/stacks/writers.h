/* The exports that follow each thread's call stack. */
#pragma once

#include "formats/report.h"

exporter write_folded;
exporter write_flame_graph;
exporter write_timeline;
exporter write_latency;
