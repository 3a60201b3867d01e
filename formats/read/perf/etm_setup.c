/* CoreSight trace sources: their registers in AUXTRACE_INFO, and their trace ids. */
#include "formats/read/perf/reading.h"

#include <inttypes.h>

#define ETM3_MAGIC UINT64_C(0x3030303030303030)
#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)

enum {
	NEWEST_VERSION = 2,
	ETM3_PARAMETERS = 4, /* in version 0, which has no count */
	ETM4_PARAMETERS = 7,
	ETMIDR_IS_PTM = 3 << 8,
	FIRST_RESERVED_ID = 0x70,
	ARCHITECTURE_ID_ETM4 = 0x4a13,
	VERSION_IS_IN_DEVARCH = 15,
};

/* Some perf versions set bit 31. The legacy id, 0x10 + 2 * cpu, is out of range from CPU 48. */
static uint8_t valid_trace_id(uint64_t id)
{
	id &= INT32_MAX;
	return id < FIRST_RESERVED_ID ? (uint8_t)id : 0;
}

static uint32_t take_register(struct cursor *parameters)
{
	return (uint32_t)take64(parameters);
}

static void take_etm3(struct etm_setup *etm, struct cursor parameters)
{
	etm->etmcr = take_register(&parameters);
	etm->trace_id = valid_trace_id(take64(&parameters));
	etm->etmccer = take_register(&parameters);
	etm->etmidr = take_register(&parameters);
	etm->protocol =
		(etm->etmidr & ETMIDR_IS_PTM) == ETMIDR_IS_PTM ? PROTOCOL_PTM : PROTOCOL_ETM3;
	etm->armv7 = true;
}

/* simpleperf calls each unit with a TRCDEVARCH an ETE, and older recorders call none so. */
static enum etm_protocol protocol_by_registers(const struct etm_setup *etm,
					       enum etm_protocol stated)
{
	if ((etm->devarch & 0xffff) == ARCHITECTURE_ID_ETM4)
		return PROTOCOL_ETM4;
	return (etm->idr1 >> 8 & 15) == VERSION_IS_IN_DEVARCH ? PROTOCOL_ETE : stated;
}

static void take_etm4(struct etm_setup *etm, struct cursor parameters, enum etm_protocol protocol)
{
	etm->configr = take_register(&parameters);
	etm->trace_id = valid_trace_id(take64(&parameters));
	etm->idr0 = take_register(&parameters);
	etm->idr1 = take_register(&parameters);
	etm->idr2 = take_register(&parameters);
	etm->idr8 = take_register(&parameters);
	take_register(&parameters); /* TRCAUTHSTATUS */
	if (protocol == PROTOCOL_ETE)
		etm->devarch = take_register(&parameters);
	etm->timestamps_convert = take64(&parameters) == 1;
	etm->protocol = protocol_by_registers(etm, protocol);
}

static bool read_block(struct reading *reading, struct cursor *words, uint64_t version)
{
	uint64_t magic = take64(words), cpu = take64(words);
	uint64_t count = magic == ETM3_MAGIC ? ETM3_PARAMETERS : ETM4_PARAMETERS;

	if (version)
		count = take64(words);

	struct cursor parameters = take_cursor(words, 8 * MIN(count, UINT32_MAX));
	struct etm_setup etm = { .cpu = (int32_t)cpu };

	if (words->failed)
		return warn(reading->capture, reading->error,
			    "AUXTRACE_INFO ends before all its CPUs are described");
	if (magic != ETM3_MAGIC && magic != ETM4_MAGIC && magic != ETE_MAGIC)
		return warn(reading->capture, reading->error,
			    "CPU %" PRIu64 " has a trace source of the unknown kind %#" PRIx64, cpu,
			    magic);
	if (cpu >= MAX_CPUS)
		return fail_limit(reading->error, reading->capture->name, MAX_CPUS, "CPUs");
	if (magic == ETM3_MAGIC)
		take_etm3(&etm, parameters);
	else
		take_etm4(&etm, parameters, magic == ETE_MAGIC ? PROTOCOL_ETE : PROTOCOL_ETM4);
	return vec_push(&reading->capture->etms, etm) || fail_memory(reading->error);
}

bool read_etm_setups(struct reading *reading, struct cursor words)
{
	uint64_t version = take64(&words);
	uint32_t cpus = (uint32_t)take64(&words);

	take64(&words); /* snapshot mode */
	if (version > NEWEST_VERSION)
		return fail(reading->error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s has CoreSight metadata of version %" PRIu64
			    ", and the newest known is %d; use a newer auxflow or an older perf",
			    reading->capture->name, version, NEWEST_VERSION);
	if (cpus > MAX_CPUS)
		return fail_limit(reading->error, reading->capture->name, MAX_CPUS, "CPUs");
	for (; cpus && !words.failed; cpus--)
		if (!read_block(reading, &words, version))
			return false;
	return true;
}

static bool is_guessed(const struct capture *capture, uint8_t trace_id)
{
	vec_foreach (etm, &capture->etms)
		if (etm->trace_id == trace_id)
			return true;
	return false;
}

static bool apply_hardware_id(struct reading *reading, struct etm_setup *etm, uint64_t value)
{
	unsigned major = (unsigned)(value >> 60), minor = value >> 56 & 15;
	uint8_t trace_id = valid_trace_id(value & 0xff);

	if (major)
		return fail(reading->error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s has an AUX_OUTPUT_HW_ID record of version %u.%u, and only 0.x is "
			    "known; use a newer auxflow",
			    reading->capture->name, major, minor);
	if (!etm)
		return is_guessed(reading->capture, trace_id) ||
		       warn(reading->capture, reading->error,
			    "an AUX_OUTPUT_HW_ID record names no CPU that has a trace source");
	if (etm->trace_id && etm->trace_id != trace_id)
		return warn(reading->capture, reading->error,
			    "CPU %d has several trace ids, and only the first is used", etm->cpu);
	etm->trace_id = trace_id;
	etm->sink = minor ? (uint32_t)(value >> 8) : 0;
	return true;
}

/*
 * Where the kernel announces ids, those in AUXTRACE_INFO were only perf's guess. But a perf that is
 * older than the announcements may not have asked for their CPU, and the kernel keeps to its guess.
 */
bool apply_hardware_ids(struct reading *reading)
{
	struct capture *capture = reading->capture;
	struct index_map etm_by_cpu = { 0 };
	bool ok = true;
	bool names_cpus = capture->etms.count == 1;

	if (!reading->hardware_ids.count)
		return true;
	vec_foreach (id, &reading->hardware_ids)
		names_cpus |= id->cpu != AUXFLOW_UNKNOWN;
	for (uint32_t i = 0; ok && i < capture->etms.count; i++) {
		if (names_cpus)
			capture->etms.items[i].trace_id = 0;
		ok = index_map_put(&etm_by_cpu, (uint32_t)capture->etms.items[i].cpu, i) ||
		     fail_memory(reading->error);
	}
	for (size_t i = 0; ok && i < reading->hardware_ids.count; i++) {
		struct hardware_id id = reading->hardware_ids.items[i];
		uint32_t etm = index_map_get(&etm_by_cpu, (uint32_t)id.cpu);

		if (id.cpu == AUXFLOW_UNKNOWN && capture->etms.count == 1)
			etm = 0;
		ok = apply_hardware_id(reading, etm == NO_INDEX ? NULL : &capture->etms.items[etm],
				       id.value);
	}
	index_map_free(&etm_by_cpu);
	return ok;
}
