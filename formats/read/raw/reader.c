/* A bare buffer becomes one ring with one AUX record, as if perf had recorded it. */
#include "decoder/backends/pt/packet.h"
#include "decoder/backends/spe/packet.h"
#include "decoder/base/file.h"
#include "decoder/input/frames.h"
#include "formats/base/input.h"
#include "formats/read/raw/raw.h"
#include "formats/read/raw/trace_port.h"

enum {
	HEAD_SIZE = 1 << 20, /* what is read to learn what the user did not say */
	ETE_DEVARCH = 0x47705a13,
	ETE_ARCHITECTURE = 0x5a13,
};

static bool has_tsc(const uint8_t *at, const uint8_t *end)
{
	struct pt_reader reader = { 0 };

	for (at = pt_find_psb(at, end); at && at < end;) {
		struct intel_packet packet = pt_read_packet(&reader, at, end);

		if (packet.type == PT_TSC)
			return true;
		at = packet.type == PT_BAD ? pt_find_psb(at + 1, end) : at + packet.size;
	}
	return false;
}

static bool has_spe_timestamp(const uint8_t *at, const uint8_t *end)
{
	for (struct spe_packet packet; at < end; at += packet.size)
		if ((packet = spe_read_packet(at, end)).type == SPE_TIMESTAMP)
			return true;
	return false;
}

bool raw_has_frames(enum auxflow_raw raw)
{
	return raw == AUXFLOW_RAW_ETR || raw >= AUXFLOW_RAW_ETR_ETM3;
}

/* The defaults are those of a Cortex-A7 and a Cortex-A15. */
static struct etm_setup older_source(const struct auxflow_input *input, bool is_ptm)
{
	return (struct etm_setup){ .protocol = is_ptm ? PROTOCOL_PTM : PROTOCOL_ETM3,
				   .armv7 = true,
				   .etmcr = input->etm.etmcr,
				   .etmccer = input->etm.etmccer
						      ?: is_ptm ? 0x34c01ac2
								: 0x344008f2,
				   .etmidr = input->etm.etmidr
						     ?: is_ptm ? 0x411cf312
							       : 0x410cf250 };
}

static struct etm_setup newer_source(const struct auxflow_input *input, bool is_cortex_m)
{
	uint32_t devarch = input->etm.devarch ?: input->raw == AUXFLOW_RAW_TRBE ? ETE_DEVARCH : 0;
	bool is_ete = (devarch & 0xffff) == ETE_ARCHITECTURE;

	return (struct etm_setup){ .protocol = is_ete ? PROTOCOL_ETE : PROTOCOL_ETM4,
				   .configr = input->etm.configr,
				   .idr0 = input->etm.idr0
						   ?: is_cortex_m ? 0x280006e1
								  : 0x28000ea1,
				   .idr1 = input->etm.idr1
						   ?: is_ete ? 0x4100fff0
					      : is_cortex_m  ? 0x4100f454
							     : 0x4100f403,
				   .idr2 = input->etm.idr2
						   ?: is_cortex_m ? 0x4
								  : 0x1088,
				   .idr8 = input->etm.idr8,
				   .devarch = devarch };
}

struct etm_setup raw_source(const struct auxflow_input *input)
{
	enum auxflow_raw raw = input->raw;
	bool is_ptm = raw == AUXFLOW_RAW_PTM || raw == AUXFLOW_RAW_ETR_PTM;
	bool is_cortex_m = raw == AUXFLOW_RAW_CORTEX_M || raw == AUXFLOW_RAW_ETR_CORTEX_M;
	bool is_etm3 = raw == AUXFLOW_RAW_ETM3 || raw == AUXFLOW_RAW_ETR_ETM3 ||
		       (is_cortex_m && input->etm.etmidr);
	struct etm_setup source =
		is_ptm || is_etm3 ? older_source(input, is_ptm) : newer_source(input, is_cortex_m);

	source.m_profile = is_cortex_m;
	return source;
}

static bool take_ids(const struct auxflow_ids *named, struct id_set *ids,
		     struct auxflow_error *error)
{
	for (size_t i = 0; i < named->count; i++) {
		int32_t id = named->ids[i];

		if (id < 1 || id >= FIRST_RESERVED_ID)
			return fail(error, AUXFLOW_ERROR_OPTION,
				    "a trace id is from 1 to %d, not %d", FIRST_RESERVED_ID - 1,
				    id);
		id_set_add(ids, (unsigned)id);
	}
	return true;
}

bool describe_raw(struct capture *capture, const struct auxflow_input *input, struct id_set *ids,
		  struct auxflow_error *error)
{
	bool is_pt = input->raw == AUXFLOW_RAW_PT;

	if (input->raw < AUXFLOW_RAW_PT || input->raw > AUXFLOW_RAW_ETR_CORTEX_M)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "set `raw` to the kind of trace, such as AUXFLOW_RAW_PT");
	if (input->raw >= AUXFLOW_RAW_ETM3 && !raw_has_frames(input->raw) && input->trace_ids.count)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "only frames have trace ids; for those, choose etr-etm3, etr-ptm or "
			    "etr-cortex-m");
	capture->container = "bare buffer";
	capture->is_bare = true;
	capture->traces_kernel = true;
	capture->pmu = is_pt                           ? PMU_INTEL_PT
		       : input->raw == AUXFLOW_RAW_SPE ? PMU_ARM_SPE
						       : PMU_CORESIGHT;
	capture->architecture = is_pt ? ARCHITECTURE_X86 : ARCHITECTURE_ARM;
	/* Each of these also decodes trace that was made without it. */
	if (is_pt)
		capture->pt = (struct pt_setup){ .branches = true,
						 .may_filter_cr3 = true,
						 .return_compression = true,
						 .address_filters = true,
						 .family = input->cpu.family,
						 .model = input->cpu.model,
						 .stepping = input->cpu.stepping };
	return !raw_has_frames(input->raw) || take_ids(&input->trace_ids, ids, error);
}

/* The sources are those that the user names, or else those that the first frames do. */
static bool add_sources(struct capture *capture, const struct auxflow_input *input,
			struct id_set ids, const uint8_t *head, size_t size)
{
	struct etm_setup source = raw_source(input);
	struct id_set seen = { { 0 } };

	for (size_t at = 0; raw_has_frames(input->raw) && at < size - size % FRAME_SIZE; at += 2)
		if (head[at] & 1 && head[at] > 1 && head[at] >> 1 < FIRST_RESERVED_ID)
			id_set_add(&seen, head[at] >> 1);
	if (!input->trace_ids.count)
		ids = seen;
	if (next_id(&ids, 0) == ID_COUNT)
		id_set_add(&ids, 1);
	for_each_id (id, &seen)
		capture->has_unlisted_sources |= !id_set_has(&ids, id);
	for_each_id (id, &ids) {
		source.trace_id = (uint8_t)id;
		source.cpu = (int32_t)capture->etms.count;
		if (!vec_push(&capture->etms, source))
			return false;
	}
	return true;
}

/* One record and one payload for the capture's last file. */
static bool add_ring(struct capture *capture, struct ring ring, uint64_t flags, uint64_t moment)
{
	struct payload payload = { .file = (uint32_t)capture->files.count - 1,
				   .size = vec_last(&capture->files)->size,
				   .tid = ring.tid };
	struct aux_record whole = { .size = payload.size,
				    .flags = flags,
				    .moment = moment,
				    .cpu = ring.cpu,
				    .tid = ring.tid };

	return vec_push(&capture->rings, ring) &&
	       vec_push(&vec_last(&capture->rings)->records, whole) &&
	       vec_push(&vec_last(&capture->rings)->payloads, payload);
}

/* Of the capture's last file, to be freed. */
static uint8_t *read_head(const struct capture *capture, size_t *size, struct auxflow_error *error)
{
	const struct trace_file *file = vec_last(&capture->files);
	uint8_t *head = calloc((*size = MIN(file->size, HEAD_SIZE)) + LONGEST_PT_PACKET, 1);

	if ((head || fail_memory(error)) &&
	    (read_exactly(file->fd, head, *size, 0) || fail_read(error, file->name)))
		return head;
	free(head);
	return NULL;
}

bool add_pt_buffer(struct capture *capture, int32_t cpu, int32_t tid, struct auxflow_error *error)
{
	size_t size;
	uint8_t *head = read_head(capture, &size, error);

	if (!head)
		return false;
	capture->pt.tsc |= has_tsc(head, head + size);
	free(head);
	return !size || add_ring(capture, (struct ring){ .cpu = cpu, .tid = tid }, 0, UINT64_MAX) ||
	       fail_memory(error);
}

bool read_raw(struct capture *capture, const struct auxflow_input *input,
	      struct auxflow_error *error)
{
	struct id_set ids = { { 0 } };
	size_t size;

	if (!describe_raw(capture, input, &ids, error))
		return false;
	if (!vec_last(&capture->files)->size)
		return fail(error, AUXFLOW_ERROR_NO_TRACE,
			    "%s is empty; check that the program ran while tracing was on",
			    capture->name);

	bool has_sources = capture->pmu == PMU_CORESIGHT, has_frames = raw_has_frames(input->raw);
	struct ring ring = { .cpu = AUXFLOW_UNKNOWN,
			     .tid = AUXFLOW_UNKNOWN,
			     .has_sink = has_sources };

	if (!add_ring(capture, ring, has_sources && !has_frames ? AUX_FORMAT_RAW << 8 : 0, 1))
		return fail_memory(error);
	if (has_frames && !keep_only_frames(capture, vec_last(&capture->rings), PORT_PLAIN, error))
		return false;

	uint8_t *head = read_head(capture, &size, error);

	if (!head)
		return false;
	capture->pt.tsc = capture->pmu == PMU_INTEL_PT && has_tsc(head, head + size);
	capture->spe_timestamps =
		capture->pmu == PMU_ARM_SPE && has_spe_timestamp(head, head + size);

	bool added = !has_sources || add_sources(capture, input, ids, head, size);

	free(head);
	return added || fail_memory(error);
}
