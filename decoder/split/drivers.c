#include "decoder/split/drivers.h"

static const struct {
	enum aux_flag flag;
	const char *name;
	enum auxflow_cause cause;
} flags[LOSS_FLAGS] = {
	{ AUX_TRUNCATED, "TRUNCATED", AUXFLOW_CAUSE_TRUNCATED },
	{ AUX_PARTIAL, "PARTIAL", AUXFLOW_CAUSE_PARTIAL },
	{ AUX_COLLISION, "COLLISION", AUXFLOW_CAUSE_COLLISION },
};

/* The driver never sets the flag. If it shows up, neither end of the fragment can be trusted. */
#define NEVER LOSS_SIDES
/* The flag is only counted: the bytes are whole, or another flag reports the loss. */
#define NOWHERE (LOSS_SIDES + 1)
#define BOTH_ENDS (LOSS_SIDES + 2)

/*
 * Where each flag puts the loss. The same flag means different things: PT stops when its buffer is
 * full, while an ETR keeps the newest bytes. On any driver, TRUNCATED also makes the kernel turn
 * the event off until the recorder has read the ring, so there is always a loss after it.
 * OVERWRITE loses nothing by itself; it changes how the record names its bytes (see fragments.c).
 */
/* clang-format off */
static const struct {
	const char *name;
	enum trace_pmu pmu;
	unsigned format;
	bool continues;
	enum loss_side loss[LOSS_FLAGS];
} drivers[DRIVER_UNKNOWN] = {
	/*                                                                      TRUNCATED    PARTIAL      COLLISION */
	[DRIVER_INTEL_PT] = { "Intel PT", PMU_INTEL_PT,  0,                 true,  { LOSS_AFTER,  LOSS_INSIDE, NEVER } },
	[DRIVER_ETR]      = { "ETR",      PMU_CORESIGHT, AUX_FORMAT_FRAMES, false, { BOTH_ENDS,   NEVER,       NEVER } },
	[DRIVER_TRBE]     = { "TRBE",     PMU_CORESIGHT, AUX_FORMAT_RAW,    false, { LOSS_AFTER,  NEVER,       LOSS_AFTER } },
	[DRIVER_BTS]      = { "Intel BTS", PMU_INTEL_BTS, 0,                true,  { LOSS_AFTER,  NEVER,       NEVER } },
	[DRIVER_SPE]      = { "Arm SPE",  PMU_ARM_SPE,   0,                 false, { LOSS_AFTER,  NOWHERE,     NOWHERE } },
};
/* clang-format on */

enum driver dispatch_driver(enum trace_pmu pmu, unsigned format)
{
	enum driver driver = 0;

	while (driver < DRIVER_UNKNOWN &&
	       (drivers[driver].pmu != pmu || drivers[driver].format != format))
		driver++;
	return driver;
}

const char *driver_name(enum driver driver)
{
	return drivers[driver].name;
}

bool driver_continues(enum driver driver)
{
	return drivers[driver].continues;
}

struct verdict dispatch_flags(enum driver driver, const struct aux_record *record)
{
	struct verdict verdict = { 0 };

	for (unsigned i = 0; i < LOSS_FLAGS; i++) {
		enum loss_side side = drivers[driver].loss[i];

		verdict.losses[i].cause = flags[i].cause;
		if (!(record->flags & flags[i].flag) || side == NOWHERE)
			continue;
		if (side == NEVER)
			verdict.unexpected_flag = flags[i].name;
		if (side == NEVER || side == BOTH_ENDS) {
			/* Without bytes, both ends are one. */
			verdict.losses[i].at[LOSS_BEFORE] = record->size;
			side = LOSS_AFTER;
		}
		verdict.losses[i].at[side] = true;
	}
	return verdict;
}

bool dispatch_check_pmu(const struct capture *capture, struct auxflow_error *error)
{
	if (capture->pmu == PMU_OTHER)
		return fail(error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s: its trace is from the PMU %s (AUXTRACE type %u); auxflow decodes "
			    "intel_pt, intel_bts, cs_etm and arm_spe",
			    capture->name,
			    capture->pmu_name ? capture->pmu_name : "that it does not name",
			    capture->auxtrace_type);
	if (capture->pmu == PMU_NONE)
		return fail(error, AUXFLOW_ERROR_NO_TRACE,
			    "%s: the recording has no hardware trace; record with `perf record -e "
			    "intel_pt//u` or `-e cs_etm//u`",
			    capture->name);
	return true;
}
