#include "decoder/split/drivers.h"

#include "decoder/backends/bts/overlap.h"
#include "decoder/backends/bts/record.h"
#include "decoder/backends/coresight/packet.h"
#include "decoder/backends/pt/libipt_engine.h"
#include "decoder/backends/pt/overlap.h"
#include "decoder/base/error.h"

/* If the flag shows up anyway, neither end of the fragment can be trusted. */
#define NEVER (LOSS_UNEXPECTED | LOSS_BEFORE | LOSS_AFTER)
/* The flag is only counted: the bytes are whole, or another flag reports the loss. */
#define NOWHERE 0

/*
 * The same flag means different things: PT stops when its buffer is full, while an ETR keeps the
 * newest bytes. On any driver, TRUNCATED also makes the kernel turn the event off until the
 * recorder has read the ring, so there is always a loss after it.
 */
/* clang-format off */
static const struct driver drivers[] = {
	/*                                                  TRUNCATED                 PARTIAL      COLLISION */
	{ "Intel PT",  PMU_INTEL_PT,  0,                  { LOSS_AFTER,               LOSS_INSIDE, NEVER },
	  STREAM_PT, .x86 = true, .continues = true, .needs_switches = true, .needs_arrivals = true,
	  .zeros_are_trace = true, .find_overlap = pt_snapshot_overlap,
	  .library = "libipt", .has_library = libipt_is_available },
	{ "ETR",       PMU_CORESIGHT, AUX_FORMAT_FRAMES,  { LOSS_BEFORE | LOSS_AFTER, NEVER,       NEVER },
	  STREAM_ETM4, .has_sources = true, .has_frames = true, .pads = true, .filler = ETM_IGNORE,
	  .library = "OpenCSD" },
	{ "TRBE",      PMU_CORESIGHT, AUX_FORMAT_RAW,     { LOSS_AFTER,               NEVER,       LOSS_AFTER },
	  STREAM_ETM4, .has_sources = true, .needs_arrivals = true, .pads = true, .filler = ETM_IGNORE,
	  .skips = true, .library = "OpenCSD" },
	{ "Intel BTS", PMU_INTEL_BTS, 0,                  { LOSS_AFTER,               NEVER,       NEVER },
	  STREAM_BTS, .x86 = true, .continues = true, .record_size = BTS_RECORD_SIZE,
	  .find_overlap = bts_snapshot_overlap },
	{ "Arm SPE",   PMU_ARM_SPE,   0,                  { LOSS_AFTER,               NOWHERE,     NOWHERE },
	  STREAM_SPE, .pads = true, .skips = true },
};
/* clang-format on */

const struct driver *find_driver(enum trace_pmu pmu, unsigned format)
{
	for (size_t i = 0; i < ARRAY_COUNT(drivers); i++)
		if (drivers[i].pmu == pmu && drivers[i].format == format)
			return &drivers[i];
	return NULL;
}

const struct driver *default_driver(const struct capture *capture, bool no_frames)
{
	const struct driver *driver = find_driver(capture->pmu, 0);
	bool is_ete = capture->etms.count && capture->etms.items[0].protocol == PROTOCOL_ETE;

	return driver->has_frames && (no_frames || is_ete)
		       ? find_driver(capture->pmu, AUX_FORMAT_RAW)
		       : driver;
}

const char *trace_name(enum trace_pmu pmu, unsigned formats)
{
	static const char *const coresight[] = { "CoreSight", "CoreSight ETR", "CoreSight TRBE",
						 "CoreSight ETR and TRBE" };

	return pmu == PMU_CORESIGHT ? coresight[formats] : find_driver(pmu, 0)->name;
}

bool check_pmu(const struct capture *capture, struct auxflow_error *error)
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
