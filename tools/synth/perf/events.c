#include "perf/events.h"

#include "encode/options.h"
#include "hardware/encoder.h"
#include "perf/abi.h"

enum {
	TYPE_HARDWARE = 0,
	TYPE_SOFTWARE = 1,
	HARDWARE_INSTRUCTIONS = 1,
	SOFTWARE_DUMMY = 9,
	READ_FORMAT_ID = 4,
	REGS_INTR_OFFSET = 96,
	REGISTERS_AX_AND_BX = 3,
	AUX_SAMPLE_SIZE_OFFSET = 112,
	SPE_CONFIG_TIMESTAMPS = 1,
};

enum attr_flag {
	ATTR_DISABLED = 1 << 0,
	ATTR_INHERIT = 1 << 1,
	ATTR_EXCLUDE_KERNEL = 1 << 5,
	ATTR_EXCLUDE_HV = 1 << 6,
	ATTR_MMAP = 1 << 8,
	ATTR_COMM = 1 << 9,
	ATTR_ENABLE_ON_EXEC = 1 << 12,
	ATTR_TASK = 1 << 13,
	ATTR_PRECISE_IP_1 = 1 << 15,
	ATTR_SAMPLE_ID_ALL = 1 << 18,
	ATTR_MMAP2 = 1 << 23,
	ATTR_COMM_EXEC = 1 << 24,
	ATTR_USE_CLOCKID = 1 << 25,
	ATTR_CONTEXT_SWITCH = 1 << 26,
	ATTR_AUX_OUTPUT_SHIFT = 31,
};

enum etm_config {
	ETM_CONFIG_CONTEXTID = 1 << 14,
	ETM_CONFIG_CONTEXTID2 = 1 << 15,
	ETM_CONFIG_TIMESTAMP = 1 << 28,
};

unsigned event_count(void)
{
	return options.samples || options.pebs ? EVENT_SAMPLES + 1 : EVENT_SAMPLES;
}

static const struct {
	const char *pmu, *event;
} units[] = {
	[TRACE_PT] = { "intel_pt", "intel_pt//u" },
	[TRACE_BTS] = { "intel_bts", "intel_bts//u" },
	[TRACE_SPE] = { "arm_spe_0", "arm_spe_0//u" },
};

const char *trace_pmu_name(void)
{
	return units[options.unit].pmu ?: "cs_etm";
}

const char *event_name(enum event event)
{
	if (event == EVENT_TRACE)
		return units[options.unit].event ?: "cs_etm//u";
	return event == EVENT_SIDEBAND ? "dummy:u" : "instructions:up";
}

uint64_t event_sample_type(enum event event)
{
	uint64_t type = SAMPLE_IP | SAMPLE_TID;
	if (options.sample_time)
		type |= SAMPLE_TIME;
	if (!options.per_thread || options.cpus > 1 || options.hw_id)
		type |= SAMPLE_CPU;
	if (event == EVENT_SAMPLES)
		type |= SAMPLE_PERIOD | (options.aux_samples ? SAMPLE_AUX : 0);
	if (event == EVENT_SAMPLES && options.pebs)
		type |= SAMPLE_WEIGHT | SAMPLE_REGS_INTR;

	/* Without IDENTIFIER, events may differ only in fields that do not move the id. */
	if (options.id_field == ID_IN_ID)
		return type | SAMPLE_ID | SAMPLE_STREAM_ID;
	if (event == EVENT_SAMPLES)
		type |= SAMPLE_ADDR | SAMPLE_STREAM_ID;
	return type | SAMPLE_IDENTIFIER;
}

uint64_t event_id(enum event event, size_t ring)
{
	return 100 + ring * event_count() + event;
}

static uint64_t pt_config(void)
{
	uint64_t psb_period = 0;
	while (psb_period < 15 && BIT(11 + psb_period) < options.sync_period)
		psb_period++;
	uint64_t config = PT_CONFIG_PT | PT_CONFIG_BRANCH;
	config |= psb_period << PT_CONFIG_PSB_PERIOD_SHIFT;
	if (!options.no_timing)
		config |= PT_CONFIG_TSC;
	if (!options.no_mtc)
		config |= PT_CONFIG_MTC | PT_MTC_PERIOD << PT_CONFIG_MTC_PERIOD_SHIFT;
	if (options.no_retcomp)
		config |= PT_CONFIG_NORETCOMP;
	if (options.cyc)
		config |= PT_CONFIG_CYC;
	if (options.cyc == CYC_SPARSE)
		config |= PT_CYC_THRESHOLD << PT_CONFIG_CYC_THRESHOLD_SHIFT;
	if (options.ptwrite)
		config |= PT_CONFIG_PTW;
	if (options.ptwrite == PTWRITE_WITH_FUP)
		config |= PT_CONFIG_FUP_ON_PTW;
	if (options.power)
		config |= PT_CONFIG_POWER;
	return config | (uint64_t)options.event_trace << PT_CONFIG_EVENT_SHIFT;
}

static uint64_t etm_config(void)
{
	uint64_t config = options.no_timing ? 0 : ETM_CONFIG_TIMESTAMP;
	if (options.context_ids == CONTEXT_IN_CID)
		config |= ETM_CONFIG_CONTEXTID;
	if (options.context_ids == CONTEXT_IN_VMID)
		config |= ETM_CONFIG_CONTEXTID2;
	return config;
}

static uint64_t attr_flags(enum event event)
{
	uint64_t flags = ATTR_DISABLED | ATTR_EXCLUDE_HV | ATTR_SAMPLE_ID_ALL;
	if (options.monotonic)
		flags |= ATTR_USE_CLOCKID;
	if (!options.with_kernel && !options.enters_kernel)
		flags |= ATTR_EXCLUDE_KERNEL;
	if (options.switches != SWITCH_CPU_WIDE)
		flags |= ATTR_ENABLE_ON_EXEC | (options.per_thread ? 0 : ATTR_INHERIT);
	if (event == EVENT_SIDEBAND)
		flags |= ATTR_MMAP | ATTR_MMAP2 | ATTR_COMM | ATTR_COMM_EXEC | ATTR_TASK;
	if (event == EVENT_SIDEBAND && options.switches)
		flags |= ATTR_CONTEXT_SWITCH;
	if (event == EVENT_SAMPLES)
		flags |= ATTR_PRECISE_IP_1 | (options.pebs ? BIT(ATTR_AUX_OUTPUT_SHIFT) : 0);
	return flags;
}

/* A big-endian compiler fills a bit field from the top. */
static void put_bit_field(struct bytes *out, uint64_t bits)
{
	uint64_t reversed = 0;
	for (unsigned i = 0; i < 64; i++)
		reversed = reversed << 1 | (bits >> i & 1);
	put_u64(out, out->big_endian ? reversed : bits);
}

void put_event_attr(struct bytes *out, enum event event)
{
	const struct {
		uint64_t type, config, period;
	} kinds[] = {
		[EVENT_TRACE] = { TRACE_PMU_TYPE,
				  options.unit >= TRACE_BTS
					  ? (options.timestamps ? SPE_CONFIG_TIMESTAMPS : 0)
				  : options.trace == TRACE_PT ? pt_config()
							      : etm_config(),
				  1 },
		[EVENT_SIDEBAND] = { TYPE_SOFTWARE, SOFTWARE_DUMMY, 1 },
		[EVENT_SAMPLES] = { TYPE_HARDWARE, HARDWARE_INSTRUCTIONS,
				    options.samples ?: options.pebs },
	};
	size_t start = out->size;
	put_u32(out, kinds[event].type);
	put_u32(out, options.attr_size);
	put_u64(out, kinds[event].config);
	put_u64(out, kinds[event].period);
	put_u64(out, event_sample_type(event));
	put_u64(out, READ_FORMAT_ID);
	put_bit_field(out, attr_flags(event));
	put_fill(out, 0, start + options.attr_size - out->size);
	if (event == EVENT_SAMPLES && options.aux_samples)
		set_integer(out, start + AUX_SAMPLE_SIZE_OFFSET, options.aux_samples, 4);
	if (event == EVENT_SAMPLES && options.pebs && options.attr_size > REGS_INTR_OFFSET)
		set_integer(out, start + REGS_INTR_OFFSET, REGISTERS_AX_AND_BX, 8);
}

void put_event_ids(struct bytes *out, enum event event, size_t ring_count)
{
	for (size_t ring = 0; ring < ring_count; ring++)
		put_u64(out, event_id(event, ring));
}
