#include "perf/auxtrace_info.h"

#include <string.h>

#include "code/filter.h"
#include "hardware/clock.h"
#include "hardware/topology.h"
#include "perf/abi.h"

enum {
	INFO_INTEL_PT = 1,
	INFO_BTS = 2,
	INFO_CORESIGHT = 3,
	INFO_SPE = 4,
	PT_OLDEST_WORDS = 10,
	BTS_OTHER_WORDS = 5, /* no time conversion, and no snapshots */
	FUTURE_WORDS = 3,    /* what --info long adds */
};

enum trcconfigr {
	TRCCONFIGR_RES1 = 1 << 0,
	TRCCONFIGR_BB = 1 << 3,
	TRCCONFIGR_CCI = 1 << 4,
	TRCCONFIGR_CID = 1 << 6,
	TRCCONFIGR_VMID = 1 << 7,
	TRCCONFIGR_TS = 1 << 11,
	TRCCONFIGR_RS = 1 << 12,
	TRCCONFIGR_VMIDOPT = 1 << 15,
};

static const struct trace_unit {
	uint64_t magic;
	uint32_t idr0, idr1, idr2, authstatus, devarch;
} etm4_unit = { 0x4040404040404040, 0x28000ea1, 0x4100f443, 0x00001088, 0xcc, 0 },
  ete_unit = { 0x5050505050505050, 0x2841cea1, 0x4100fff0, 0xd0001088, 0x88, 0x47705a13 };

/* The registers of a Cortex-A7 and a Cortex-A15. */
static const struct older_unit {
	uint32_t ccer, idr;
} older_units[] = {
	[PROTOCOL_ETM3] = { 0x344008f2, 0x410cf250 },
	[PROTOCOL_PTM] = { 0x34c01ac2, 0x411cf312 },
};
#define ETM3_MAGIC UINT64_C(0x3030303030303030)

enum etmcr {
	ETMCR_CONTEXT_ID_32 = 3 << 14,
	ETMCR_TIMESTAMPS = 1 << 28,
};

static void put_future_words(struct bytes *out)
{
	if (options.info == INFO_LONG)
		put_fill(out, 0x5a, FUTURE_WORDS * sizeof(uint64_t));
}

static void put_pt_info(struct bytes *out)
{
	static const uint64_t switch_sources[] = { [SWITCH_TASK] = 2, [SWITCH_CPU_WIDE] = 3 };
	const uint64_t words[] = {
		TRACE_PMU_TYPE,
		CLOCK_SHIFT,
		CLOCK_MULT,
		CLOCK_ZERO_NS,
		true, /* cap_user_time_zero */
		PT_CONFIG_TSC,
		PT_CONFIG_NORETCOMP,
		options.per_thread ? 0 : switch_sources[options.switches],
		options.snapshot != SNAPSHOT_OFF,
		!options.per_thread,
		PT_CONFIG_MTC,
		0xf << PT_CONFIG_MTC_PERIOD_SHIFT,
		TICKS_PER_CRYSTAL_TICK * UINT64_C(2), /* over the next word */
		2,
		PT_CONFIG_CYC,
		CLOCK_BUS_RATIO,
		strlen(filter_text()),
	};
	size_t count = options.info == INFO_SHORT ? PT_OLDEST_WORDS : COUNT_OF(words);
	for (size_t i = 0; i < count; i++)
		put_u64(out, words[i]);
	if (options.info != INFO_SHORT && *filter_text())
		put_padded_string(out, filter_text(), sizeof(uint64_t));
	if (options.info != INFO_SHORT)
		put_u64(out, options.event_trace); /* the capability */
	put_future_words(out);
}

static uint64_t trcconfigr(void)
{
	uint64_t value = TRCCONFIGR_RES1 | (options.no_timing ? 0 : TRCCONFIGR_TS);
	if (options.context_ids == CONTEXT_IN_CID)
		value |= TRCCONFIGR_CID;
	if (options.context_ids == CONTEXT_IN_VMID)
		value |= TRCCONFIGR_VMID | TRCCONFIGR_VMIDOPT;
	return value | (options.branch_broadcast ? TRCCONFIGR_BB : 0) |
	       (options.cycle_counts ? TRCCONFIGR_CCI : 0) |
	       (options.return_stack ? TRCCONFIGR_RS : 0);
}

static void put_coresight_parameters(struct bytes *out, uint32_t cpu, const struct trace_unit *unit)
{
	uint64_t etmcr = (options.context_ids == CONTEXT_NONE ? 0 : ETMCR_CONTEXT_ID_32) |
			 (options.no_timing ? 0 : ETMCR_TIMESTAMPS);
	put_u64(out, options.protocol ? etmcr : trcconfigr());
	/* Bit 31 says that the id is only a guess. */
	put_u64(out, options.hw_id ? cpu_legacy_trace_id(cpu) | BIT(31) : cpu_trace_id(cpu));
	if (options.protocol) {
		put_u64(out, older_units[options.protocol].ccer);
		put_u64(out, older_units[options.protocol].idr);
		return;
	}
	put_u64(out, unit->idr0);
	put_u64(out, unit->idr1);
	put_u64(out, unit->idr2);
	put_u64(out, 0); /* TRCIDR8: no speculation */
	put_u64(out, unit->authstatus);
	if (unit->devarch)
		put_u64(out, unit->devarch);
	if (options.info != INFO_SHORT)
		put_u64(out, options.ts_source != 0);
	put_future_words(out);
}

static void put_coresight_info(struct bytes *out)
{
	uint64_t version = options.hw_id ? 2 : 1;
	if (options.info == INFO_SHORT && options.trace == TRACE_ETR)
		version = 0;
	put_u64(out, version);
	put_u64(out, (uint64_t)TRACE_PMU_TYPE << 32 | options.cpus);
	put_u64(out, options.snapshot != SNAPSHOT_OFF);

	for (uint32_t cpu = 0; cpu < options.cpus; cpu++) {
		const struct trace_unit *unit =
			cpu_trace_kind(cpu) == TRACE_ETR ? &etm4_unit : &ete_unit;
		struct bytes parameters = { .big_endian = out->big_endian };
		put_coresight_parameters(&parameters, cpu, unit);
		put_u64(out, options.protocol ? ETM3_MAGIC : unit->magic);
		put_u64(out, cpu);
		if (version)
			put_u64(out, parameters.size / sizeof(uint64_t));
		put_data(out, parameters.data, parameters.size);
		bytes_free(&parameters);
	}
}

void put_auxtrace_info(struct bytes *out)
{
	static const uint32_t types[] = {
		[TRACE_PT] = INFO_INTEL_PT, [TRACE_BTS] = INFO_BTS, [TRACE_SPE] = INFO_SPE
	};
	put_u32(out, types[options.unit] ?: INFO_CORESIGHT);
	put_u32(out, 0);
	if (options.unit == TRACE_PT) {
		put_pt_info(out);
	} else if (options.unit == TRACE_BTS) {
		put_u64(out, TRACE_PMU_TYPE);
		put_fill(out, 0, BTS_OTHER_WORDS * sizeof(uint64_t));
	} else if (options.unit == TRACE_SPE) {
		put_u64(out, TRACE_PMU_TYPE);
		put_u64(out, !options.per_thread);
	} else {
		put_coresight_info(out);
	}
}
