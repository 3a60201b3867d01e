/* The exports that follow each thread's call stack. */
#pragma once

#include "formats/base/text_out.h"

exporter write_folded;
exporter write_flame_graph;
exporter write_timeline;
exporter write_latency;
