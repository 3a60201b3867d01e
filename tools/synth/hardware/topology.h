/* Which sink each CPU feeds, and under which CoreSight trace id. */
#pragma once

#include "encode/options.h"

/* Never TRACE_MIXED. */
enum trace_kind cpu_trace_kind(uint32_t cpu);
/* The lowest CPU that feeds the same sink. */
uint32_t cpu_sink_leader(uint32_t cpu);
uint8_t cpu_trace_id(uint32_t cpu);
/* The id that perf assumes when it leaves the choice to the kernel. */
uint32_t cpu_legacy_trace_id(uint32_t cpu);
