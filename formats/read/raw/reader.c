/* A bare buffer becomes one ring with one AUX record, as if perf had recorded it. */
#include "decoder/backends/pt/packet.h"
#include "decoder/base/file.h"
#include "decoder/input/frames.h"
#include "formats/base/input.h"
#include "formats/read/raw/raw.h"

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

struct etm_setup raw_source(const struct auxflow_input *input)
{
	uint32_t devarch = input->etm.devarch ?: input->raw == AUXFLOW_RAW_TRBE ? ETE_DEVARCH : 0;
	bool is_ete = (devarch & 0xffff) == ETE_ARCHITECTURE;

	return (struct etm_setup){ .protocol = is_ete ? PROTOCOL_ETE : PROTOCOL_ETM4,
				   .configr = input->etm.configr,
				   .idr0 = input->etm.idr0 ?: 0x28000ea1,
				   .idr1 = input->etm.idr1
						   ?: is_ete ? 0x4100fff0
							     : 0x4100f403,
				   .idr2 = input->etm.idr2 ?: 0x1088,
				   .idr8 = input->etm.idr8,
				   .devarch = devarch };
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

	if (input->raw < AUXFLOW_RAW_PT || input->raw > AUXFLOW_RAW_TRBE)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "set `raw` to AUXFLOW_RAW_PT, AUXFLOW_RAW_ETR or AUXFLOW_RAW_TRBE");
	capture->container = "bare buffer";
	capture->is_bare = true;
	capture->traces_kernel = true;
	capture->pmu = is_pt ? PMU_INTEL_PT : PMU_CORESIGHT;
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
	return input->raw != AUXFLOW_RAW_ETR || take_ids(&input->trace_ids, ids, error);
}

static bool set_up(struct capture *capture, const struct auxflow_input *input, const uint8_t *head,
		   size_t size, struct auxflow_error *error)
{
	struct etm_setup source = raw_source(input);
	struct id_set ids = { { 0 } };

	if (!describe_raw(capture, input, &ids, error))
		return false;
	if (input->raw == AUXFLOW_RAW_PT)
		capture->pt.tsc = has_tsc(head, head + size);
	else if (input->raw == AUXFLOW_RAW_TRBE)
		id_set_add(&ids, 1);
	else if (!input->trace_ids.count)
		for (size_t at = 0; at < size - size % FRAME_SIZE; at += 2)
			if (head[at] & 1)
				id_set_add(&ids, head[at] >> 1);
	for (source.trace_id = 1; source.trace_id < FIRST_RESERVED_ID; source.trace_id++) {
		source.cpu = (int32_t)capture->etms.count;
		if (id_set_has(&ids, source.trace_id) && !vec_push(&capture->etms, source))
			return fail_memory(error);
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
	struct ring ring = { .cpu = AUXFLOW_UNKNOWN,
			     .tid = AUXFLOW_UNKNOWN,
			     .has_sink = input->raw != AUXFLOW_RAW_PT };
	size_t size;

	if (!vec_last(&capture->files)->size)
		return fail(error, AUXFLOW_ERROR_NO_TRACE,
			    "%s is empty; check that the program ran while tracing was on",
			    capture->name);

	uint8_t *head = read_head(capture, &size, error);
	bool read = head &&
		    (add_ring(capture, ring,
			      input->raw == AUXFLOW_RAW_TRBE ? AUX_FORMAT_RAW << 8 : 0, 1) ||
		     fail_memory(error)) &&
		    set_up(capture, input, head, size, error);

	free(head);
	return read;
}
