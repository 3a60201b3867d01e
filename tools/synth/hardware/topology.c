#include "hardware/topology.h"

enum {
	MAX_TRACE_ID = 0x6f
};

enum trace_kind cpu_trace_kind(uint32_t cpu)
{
	if (options.trace != TRACE_MIXED)
		return options.trace;
	return cpu % 2 ? TRACE_TRBE : TRACE_ETR;
}

uint32_t cpu_sink_leader(uint32_t cpu)
{
	if (cpu_trace_kind(cpu) != TRACE_ETR)
		return cpu;
	uint32_t first = cpu - cpu % (uint32_t)options.sink_cpus;
	return cpu_trace_kind(first) == TRACE_ETR ? first : first + 1;
}

uint32_t cpu_legacy_trace_id(uint32_t cpu)
{
	return 0x10 + 2 * cpu;
}

uint8_t cpu_trace_id(uint32_t cpu)
{
	uint32_t id = 1 + cpu;
	if (options.hw_id == HW_ID_MINOR_1)
		id -= cpu_sink_leader(cpu);
	else if (!options.hw_id && cpu_legacy_trace_id((uint32_t)options.cpus - 1) <= MAX_TRACE_ID)
		id = cpu_legacy_trace_id(cpu);
	if (id > MAX_TRACE_ID)
		die_usage("too many CPUs for the trace ids; use --hw-id 1 and --sink-cpus");
	return (uint8_t)id;
}
