/* What is known about each type of record before it is parsed. */
#include "formats/read/perf/record.h"

enum {
	TRAILER = 48, /* the largest */
	PATH = 4096,
	ANY = UINT16_MAX,
};

struct type_facts {
	const char *name;
	uint16_t smallest, largest;
};

#define TYPE(name, smallest, largest) [RECORD_##name] = { #name, smallest, largest }

static const struct type_facts perf_types[] = {
	TYPE(MMAP, 48, 40 + PATH + TRAILER),
	TYPE(LOST, 24, 24 + TRAILER),
	TYPE(COMM, 24, 32 + TRAILER),
	TYPE(EXIT, 32, 32 + TRAILER),
	TYPE(THROTTLE, 32, 32 + TRAILER),
	TYPE(UNTHROTTLE, 32, 32 + TRAILER),
	TYPE(FORK, 32, 32 + TRAILER),
	TYPE(READ, 24, PATH),
	TYPE(SAMPLE, 8, ANY),
	TYPE(MMAP2, 80, 72 + PATH + TRAILER),
	TYPE(AUX, 32, 32 + TRAILER),
	TYPE(ITRACE_START, 16, 16 + TRAILER),
	TYPE(LOST_SAMPLES, 16, 16 + TRAILER),
	TYPE(SWITCH, 8, 8 + TRAILER),
	TYPE(SWITCH_CPU_WIDE, 16, 16 + TRAILER),
	TYPE(NAMESPACES, 24, 512),
	TYPE(KSYMBOL, 32, PATH),
	TYPE(BPF_EVENT, 24, PATH),
	TYPE(CGROUP, 24, 16 + PATH + TRAILER),
	TYPE(TEXT_POKE, 24, ANY),
	TYPE(AUX_OUTPUT_HW_ID, 16, 16 + TRAILER),
	TYPE(ATTR, 8 + SMALLEST_ATTR, ANY),
	TYPE(EVENT_TYPE, 16, 80),
	TYPE(TRACING_DATA, 12, 16),
	TYPE(BUILD_ID, 36, 36 + PATH + TRAILER),
	TYPE(FINISHED_ROUND, 8, 8),
	TYPE(ID_INDEX, 16, ANY),
	TYPE(AUXTRACE_INFO, 16, ANY),
	TYPE(AUXTRACE, 48, 48),
	TYPE(AUXTRACE_ERROR, 40, 256),
	TYPE(THREAD_MAP, 16, ANY),
	TYPE(CPU_MAP, 12, ANY),
	TYPE(STAT_CONFIG, 16, 512),
	TYPE(STAT, 48, 48),
	TYPE(STAT_ROUND, 24, 24),
	TYPE(EVENT_UPDATE, 24, ANY),
	TYPE(TIME_CONV, 32, 56),
	TYPE(FEATURE, 16, ANY),
	TYPE(COMPRESSED, 9, ANY),
	TYPE(FINISHED_INIT, 8, 8),
	TYPE(COMPRESSED2, 17, ANY),
	TYPE(BPF_METADATA, 16, ANY),
};

/* From RECORD_KERNEL_SYMBOL on. */
static const char *const simpleperf_names[] = {
	"KERNEL_SYMBOL",
	"DSO",
	"SYMBOL",
	"SPLIT",
	"SPLIT_END",
	"EVENT_ID",
	"CALLCHAIN",
	"UNWINDING_RESULT",
	"SIMPLEPERF_TRACING_DATA",
};

const char *known_record_name(uint32_t type)
{
	if (type < ARRAY_COUNT(perf_types))
		return perf_types[type].name;
	type -= RECORD_KERNEL_SYMBOL;
	return type < ARRAY_COUNT(simpleperf_names) ? simpleperf_names[type] : NULL;
}

struct record_name record_name(uint32_t type)
{
	struct record_name name;
	const char *known = known_record_name(type);

	if (known)
		snprintf(name.text, sizeof name.text, "%s", known);
	else
		snprintf(name.text, sizeof name.text, "UNKNOWN_%u", type);
	return name;
}

bool is_typical_header(struct record_header header)
{
	if (!known_record_name(header.type) || header.misc & MISC_UNUSED)
		return false;
	if (header.type >= FIRST_SIMPLEPERF_RECORD)
		return header.size >= RECORD_HEADER_SIZE && header.size <= ANY;
	if (header.type < FIRST_PERF_RECORD && header.size % 8)
		return false;
	return header.size >= perf_types[header.type].smallest &&
	       header.size <= perf_types[header.type].largest;
}
