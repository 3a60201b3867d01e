/* AUXTRACE_INFO: which PMU made the trace, and with what settings. */
#include "formats/read/perf/reading.h"

enum auxtrace_type {
	AUXTRACE_INTEL_PT = 1,
	AUXTRACE_BTS = 2,
	AUXTRACE_CORESIGHT = 3,
	AUXTRACE_SPE = 4,
};

static const char *const pmu_names[] = {
	NULL, "intel_pt", "intel_bts", "cs_etm", "arm_spe", "cpum_sf", "hisi_ptt",
};

/* Old files stop early, and the missing words read as 0. */
enum pt_word {
	PT_PMU_TYPE,
	PT_TIME_SHIFT,
	PT_TIME_MULTIPLIER,
	PT_TIME_ZERO,
	PT_HAS_TIME_ZERO,
	PT_TSC_MASK,
	PT_NORETCOMP_MASK,
	PT_SWITCH_SOURCE,
	PT_SNAPSHOT,
	PT_PER_CPU,
	PT_MTC_MASK,
	PT_MTC_PERIOD_MASK,
	PT_TSC_CTC_NUMERATOR,
	PT_TSC_CTC_DENOMINATOR,
	PT_CYC_MASK,
	PT_MAX_NON_TURBO_RATIO,
	PT_FILTER_LENGTH,
	PT_WORD_COUNT
};

enum {
	SWITCHES_BY_TRACEPOINT = 1,
	BTS_SNAPSHOT_WORD = 5,
	SPE_CONFIG_TIMESTAMPS = 1,
	SPE_TYPE_WORD = 2,
	FIRST_DYNAMIC_PMU_TYPE = 6,
	CORESIGHT_TYPE_WORD = 1,
	CORESIGHT_SNAPSHOT_WORD = 2,
};

#define PT_CONFIG_PASS_THROUGH (UINT64_C(1) << 0)
#define PT_CONFIG_BRANCH (UINT64_C(1) << 13)
#define PT_CONFIG_NO_TNT (UINT64_C(1) << 55)

/* The config of the event that traces, which is the first of the PMU's @type. */
static uint64_t adopt_trace_event(struct reading *reading, uint32_t type)
{
	vec_foreach (attr, &reading->header.events.attrs) {
		if (attr->type == type) {
			reading->has_trace_event = true;
			reading->trace_event_type = type;
			reading->capture->traces_kernel = !(attr->flags & ATTR_EXCLUDE_KERNEL);
			reading->capture->excludes_user = attr->flags & ATTR_EXCLUDE_USER;
			reading->capture->excludes_hypervisor =
				attr->flags & ATTR_EXCLUDE_HYPERVISOR;
			return attr->config;
		}
	}
	return 0;
}

static void set_up_pt(struct reading *reading, const uint64_t words[PT_WORD_COUNT])
{
	struct capture *capture = reading->capture;
	struct pt_setup *pt = &capture->pt;
	uint64_t config = adopt_trace_event(reading, (uint32_t)words[PT_PMU_TYPE]);
	uint64_t period_mask = words[PT_MTC_PERIOD_MASK];

	/* Without the pass-through bit, the kernel turns branches on by itself. */
	pt->branches = (!(config & PT_CONFIG_PASS_THROUGH) || config & PT_CONFIG_BRANCH) &&
		       !(config & PT_CONFIG_NO_TNT);
	pt->return_compression = !(config & words[PT_NORETCOMP_MASK]);
	pt->tsc = config & words[PT_TSC_MASK];
	pt->mtc = config & words[PT_MTC_MASK];
	pt->cyc = config & words[PT_CYC_MASK];
	if (period_mask)
		pt->mtc_period = (config & period_mask) >> __builtin_ctzll(period_mask) & 15;
	pt->tsc_ctc_numerator = (uint32_t)words[PT_TSC_CTC_NUMERATOR];
	pt->tsc_ctc_denominator = (uint32_t)words[PT_TSC_CTC_DENOMINATOR];
	pt->max_non_turbo_ratio = (uint8_t)words[PT_MAX_NON_TURBO_RATIO];
	pt->address_filters = words[PT_FILTER_LENGTH];
	capture->snapshot_mode = words[PT_SNAPSHOT];
	reading->switches_by_tracepoint = words[PT_SWITCH_SOURCE] == SWITCHES_BY_TRACEPOINT;
	if (!capture->time_conversion.valid && words[PT_HAS_TIME_ZERO] &&
	    words[PT_TIME_SHIFT] < 64 && words[PT_TIME_MULTIPLIER])
		capture->time_conversion =
			(struct time_conversion){ .valid = true,
						  .shift = (uint8_t)words[PT_TIME_SHIFT],
						  .multiplier = words[PT_TIME_MULTIPLIER],
						  .zero = words[PT_TIME_ZERO] };
}

static void set_pmu(struct capture *capture, uint32_t type)
{
	capture->auxtrace_type = type;
	capture->pmu_name = type < ARRAY_COUNT(pmu_names) ? pmu_names[type] : NULL;
	capture->pmu = PMU_OTHER;
	if (type == AUXTRACE_INTEL_PT || type == AUXTRACE_BTS) {
		capture->pmu = type == AUXTRACE_BTS ? PMU_INTEL_BTS : PMU_INTEL_PT;
		capture->architecture = ARCHITECTURE_X86;
	} else if (type == AUXTRACE_CORESIGHT || type == AUXTRACE_SPE) {
		capture->pmu = type == AUXTRACE_SPE ? PMU_ARM_SPE : PMU_CORESIGHT;
		capture->architecture = ARCHITECTURE_ARM;
	}
}

bool read_auxtrace_info(struct reading *reading, const struct record *record)
{
	struct capture *capture = reading->capture;
	struct cursor bytes = record->content.bytes;
	uint64_t words[PT_WORD_COUNT];

	if (capture->pmu != PMU_NONE)
		return warn(capture, reading->error,
			    "only the first of several AUXTRACE_INFO records is used");
	for (size_t i = 0; i < PT_WORD_COUNT; i++)
		words[i] = peek_word(bytes, i);
	set_pmu(capture, (uint32_t)record->content.kind);
	if (capture->pmu == PMU_INTEL_PT) {
		set_up_pt(reading, words);
		reading->per_thread = bytes.left / 8 > PT_PER_CPU && !words[PT_PER_CPU];
		skip_items(&bytes, PT_WORD_COUNT, sizeof *words);
		return !capture->pt.address_filters || read_address_filters(reading, bytes);
	}
	if (capture->pmu == PMU_CORESIGHT) {
		adopt_trace_event(reading, (uint32_t)(words[CORESIGHT_TYPE_WORD] >> 32));
		capture->snapshot_mode = words[CORESIGHT_SNAPSHOT_WORD];
		return read_etm_setups(reading, bytes);
	} else {
		/* From perf 6.13, SPE's starts with a version, which is too small for a type. */
		bool has_version = capture->pmu == PMU_ARM_SPE && words[0] < FIRST_DYNAMIC_PMU_TYPE;
		uint32_t type = (uint32_t)words[has_version ? SPE_TYPE_WORD : 0];
		uint64_t config = type > EVENT_TRACEPOINT ? adopt_trace_event(reading, type) : 0;

		capture->snapshot_mode =
			capture->auxtrace_type == AUXTRACE_BTS && words[BTS_SNAPSHOT_WORD];
		capture->spe_timestamps =
			capture->pmu == PMU_ARM_SPE && config & SPE_CONFIG_TIMESTAMPS;
	}
	return true;
}

/* PT can do without AUXTRACE_INFO: its bits have never moved, and only finer time is lost. */
static void set_up_from_pmu_names(struct reading *reading)
{
	set_pmu(reading->capture, 0);
	vec_foreach (attr, &reading->header.events.attrs) {
		const char *name = pmu_name(reading, attr->type);

		if (name && !strcmp(name, pmu_names[AUXTRACE_INTEL_PT])) {
			set_pmu(reading->capture, AUXTRACE_INTEL_PT);
			set_up_pt(reading,
				  (uint64_t[PT_WORD_COUNT]){ [PT_PMU_TYPE] = attr->type,
							     [PT_CYC_MASK] = 1 << 1,
							     [PT_MTC_MASK] = 1 << 9,
							     [PT_TSC_MASK] = 1 << 10,
							     [PT_NORETCOMP_MASK] = 1 << 11,
							     [PT_MTC_PERIOD_MASK] = 15 << 14 });
			return;
		}
		if (name && !strcmp(name, pmu_names[AUXTRACE_CORESIGHT]))
			set_pmu(reading->capture, AUXTRACE_CORESIGHT);
	}
}

bool finish_trace_setup(struct reading *reading)
{
	struct capture *capture = reading->capture;

	if (capture->pmu == PMU_NONE && capture->rings.count) {
		set_up_from_pmu_names(reading);
		return warn(capture, reading->error,
			    "the AUXTRACE_INFO record, which says how the trace was made, is lost");
	}
	if (capture->pmu == PMU_OTHER && !capture->pmu_name && reading->has_trace_event)
		capture->pmu_name = pmu_name(reading, reading->trace_event_type);
	if (capture->pmu == PMU_INTEL_PT && !reading->has_trace_event)
		return warn(capture, reading->error,
			    "no event belongs to the trace PMU, so its settings are unknown");
	return capture->pmu != PMU_CORESIGHT || apply_hardware_ids(reading);
}
