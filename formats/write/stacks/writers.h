/* The exports that follow each thread's call stack. */
#pragma once

#include "formats/base/text_out.h"

exporter write_folded;
exporter write_flame_graph;
exporter write_timeline;
exporter write_latency;
exporter write_backtraces;
exporter write_pprof;
exporter write_callgrind;
exporter write_contexts; /* for llvm-profgen */

/* These compare two captures. The caller frees @summaries either way. */
bool write_diff(const struct export sides[2], struct auxflow_summary *summaries[2],
		struct auxflow_error *error);
bool write_flame_diff(const struct export sides[2], struct auxflow_summary *summaries[2],
		      struct auxflow_error *error);
