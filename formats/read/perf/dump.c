/* One line for each record. */
#include "decoder/code/find/paths.h"
#include "formats/read/perf/ibs.h"
#include "formats/read/perf/perf.h"
#include "formats/read/perf/walk.h"

#include <inttypes.h>

struct placed_payload {
	const struct ring *ring;
	const struct payload *payload;
};

struct dump {
	const struct capture *capture;
	struct perf_header header;
	payload_dumper *dump_payload;
	void *context;
	FILE *out;
	uint32_t file;
	VEC(struct placed_payload) payloads;
	struct index_map payload_by_record;
};

static void put_hex(FILE *out, const char *key, uint64_t value)
{
	fprintf(out, " %s=%#" PRIx64, key, value);
}

static void put_number(FILE *out, const char *key, uint64_t value)
{
	fprintf(out, " %s=%" PRIu64, key, value);
}

static void put_name(FILE *out, const char *key, const char *name)
{
	fprintf(out, " %s=", key);
	auxflow_escape(name, AUXFLOW_TEXT, out);
}

static void put_flag(FILE *out, const char *name, uint64_t set)
{
	if (set)
		fprintf(out, " %s", name);
}

static void put_thread(FILE *out, const char *prefix, int32_t pid, int32_t tid)
{
	fprintf(out, " %spid=%d %stid=%d", prefix, pid, prefix, tid);
}

static void put_origin(FILE *out, const struct record_origin *origin)
{
	if (origin->fields & SAMPLE_TID)
		put_thread(out, "", origin->pid, origin->tid);
	if (origin->fields & SAMPLE_TIME)
		fprintf(out, " time=%" PRIu64 ".%09" PRIu64, origin->time / 1000000000,
			origin->time % 1000000000);
	if (origin->fields & SAMPLE_CPU)
		fprintf(out, " cpu=%d", origin->cpu);
	if (origin->fields & (SAMPLE_ID | SAMPLE_IDENTIFIER))
		put_number(out, "id", origin->id);
	if (origin->fields & SAMPLE_STREAM_ID)
		put_number(out, "stream_id", origin->stream_id);
}

static void put_mode(FILE *out, uint16_t misc)
{
	static const char *const modes[MISC_CPU_MODE + 1] = {
		[MODE_KERNEL] = "kernel",         [MODE_USER] = "user",
		[MODE_HYPERVISOR] = "hypervisor", [MODE_GUEST_KERNEL] = "guest_kernel",
		[MODE_GUEST_USER] = "guest_user",
	};
	const char *mode = modes[misc & MISC_CPU_MODE];

	if (mode)
		fprintf(out, " %s", mode);
}

static void put_code_file(FILE *out, const struct map_fields *map)
{
	if (map->build_id.size)
		put_name(out, "build_id", build_id_text(&map->build_id).text);
	put_name(out, "file", map->name);
}

static void put_attr(FILE *out, const struct attr *attr)
{
	put_number(out, "type", attr->type);
	put_hex(out, "config", attr->config);
	put_number(out, attr->flags & ATTR_FREQUENCY ? "frequency" : "period", attr->period);
	put_hex(out, "sample_type", attr->sample_type);
	put_hex(out, "flags", attr->flags);
}

static void put_sample(const struct dump *dump, const struct record *record)
{
	const struct sample_fields *sample = &record->sample;
	FILE *out = dump->out;

	put_mode(out, record->header.misc);
	put_flag(out, "exact", record->header.misc & MISC_EXACT_IP);
	if (record->event >= dump->capture->events.count) {
		fputs(" of an unknown event", out);
		return;
	}

	const struct event *event = &dump->capture->events.items[record->event];
	uint64_t fields = event->sample_type;
	struct ibs_sample ibs;

	put_name(out, "event", event->name);
	if (fields & SAMPLE_IP)
		put_hex(out, "ip", sample->ip);
	if (sample->address)
		put_hex(out, "address", sample->address);
	if (fields & SAMPLE_PERIOD)
		put_number(out, "period", sample->period);
	if (fields & SAMPLE_CALLCHAIN)
		put_number(out, "callchain", sample->callchain_length);
	if (fields & SAMPLE_BRANCH_STACK)
		put_number(out, "branches", sample->branch_count);
	if (fields & (SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT))
		put_number(out, "weight", sample->weight);
	if (fields & SAMPLE_DATA_SRC)
		put_hex(out, "data_source", sample->data_source);
	if (sample->physical_address)
		put_hex(out, "physical_address", sample->physical_address);
	if (fields & SAMPLE_AUX)
		put_number(out, "aux_bytes", sample->aux.left);
	if (decode_ibs(event, sample->raw, &ibs))
		fprintf(out, " %s", ibs.text);
	else if (fields & SAMPLE_RAW)
		put_number(out, "raw_bytes", sample->raw.left);
}

static void put_aux(FILE *out, const struct record *record)
{
	put_hex(out, "offset", record->aux.offset);
	put_hex(out, "size", record->aux.size);
	put_hex(out, "flags", record->aux.flags);
	put_flag(out, "truncated", record->aux.flags & AUX_TRUNCATED);
	put_flag(out, "overwrite", record->aux.flags & AUX_OVERWRITE);
	put_flag(out, "partial", record->aux.flags & AUX_PARTIAL);
	put_flag(out, "collision", record->aux.flags & AUX_COLLISION);
	put_number(out, "format", AUX_FORMAT(record->aux.flags));
}

static void put_kernel_fields(FILE *out, const struct record *record)
{
	uint32_t type = record->header.type;
	uint16_t misc = record->header.misc;

	switch (type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		put_mode(out, misc);
		put_flag(out, "data", !record->map.executable);
		put_flag(out, "timed_out", misc & MISC_MAPS_TIMED_OUT);
		put_thread(out, "", record->pid, record->tid);
		put_hex(out, "start", record->map.start);
		put_hex(out, "size", record->map.size);
		put_hex(out, "offset", record->map.file_offset);
		put_code_file(out, &record->map);
		break;
	case RECORD_LOST:
	case RECORD_LOST_SAMPLES:
		put_number(out, "count", record->lost.count);
		break;
	case RECORD_COMM:
		put_flag(out, "exec", misc & MISC_COMM_EXEC);
		put_thread(out, "", record->pid, record->tid);
		put_name(out, "name", record->comm);
		break;
	case RECORD_EXIT:
	case RECORD_FORK:
		put_flag(out, "exec", type == RECORD_FORK && misc & MISC_FORK_EXEC);
		put_thread(out, "", record->pid, record->tid);
		put_thread(out, "parent_", record->parent.pid, record->parent.tid);
		break;
	case RECORD_AUX:
		put_aux(out, record);
		break;
	case RECORD_ITRACE_START:
		put_thread(out, "", record->pid, record->tid);
		break;
	case RECORD_SWITCH:
	case RECORD_SWITCH_CPU_WIDE:
		fputs(misc & MISC_SWITCH_OUT ? " out" : " in", out);
		put_flag(out, "preempt", misc & MISC_SWITCH_OUT && misc & MISC_SWITCH_OUT_PREEMPT);
		if (type == RECORD_SWITCH_CPU_WIDE)
			put_thread(out, misc & MISC_SWITCH_OUT ? "next_" : "previous_", record->pid,
				   record->tid);
		break;
	case RECORD_KSYMBOL:
	case RECORD_TEXT_POKE:
		put_hex(out, "address", record->kernel_code.address);
		put_hex(out, "size", record->kernel_code.size);
		if (type == RECORD_KSYMBOL)
			put_name(out, "name", record->kernel_code.name);
		break;
	case RECORD_AUX_OUTPUT_HW_ID:
		put_hex(out, "hw_id", record->hardware_id);
		break;
	default:
		put_number(out, "bytes", record->header.size);
	}
}

static void put_recorder_fields(FILE *out, const struct record *record)
{
	switch (record->header.type) {
	case RECORD_FINISHED_ROUND:
	case RECORD_FINISHED_INIT:
		break;
	case RECORD_ATTR:
		put_attr(out, &record->attr.attr);
		put_number(out, "ids", record->attr.ids.left / 8);
		break;
	case RECORD_EVENT_TYPE:
	case RECORD_EVENT_UPDATE:
		put_number(out, record->header.type == RECORD_EVENT_TYPE ? "config" : "id",
			   record->event_name.key);
		if (record->event_name.name)
			put_name(out, "name", record->event_name.name);
		break;
	case RECORD_BUILD_ID:
		put_code_file(out, &record->map);
		break;
	case RECORD_AUXTRACE_INFO:
		put_number(out, "type", record->content.kind);
		for (struct cursor words = record->content.bytes; words.left >= 8;)
			fprintf(out, " %#" PRIx64, take64(&words));
		break;
	case RECORD_AUXTRACE:
		put_hex(out, "offset", record->auxtrace.offset);
		put_hex(out, "size", record->payload_size);
		put_flag(out, "cut_short", record->payload_cut);
		put_hex(out, "reference", record->auxtrace.reference);
		fprintf(out, " idx=%u tid=%d cpu=%d", record->auxtrace.index, record->tid,
			record->auxtrace.cpu);
		break;
	case RECORD_TIME_CONV:
		put_number(out, "shift", record->time_conversion.shift);
		put_number(out, "multiplier", record->time_conversion.multiplier);
		put_number(out, "zero", record->time_conversion.zero);
		put_flag(out, "unusable", !record->time_conversion.valid);
		break;
	case RECORD_FEATURE:
		put_number(out, "feature", record->content.kind);
		put_number(out, "bytes", record->content.bytes.left);
		break;
	default:
		put_number(out, "bytes", record->header.size + record->payload_size);
	}
}

static bool dump_record(void *context, const struct record *record)
{
	struct dump *dump = context;
	FILE *out = dump->out;

	if (record->file != dump->file) {
		dump->file = record->file;
		fputc('#', out);
		put_name(out, "file", dump->capture->files.items[record->file].name);
		fputc('\n', out);
	}
	fprintf(out, "0x%08" PRIx64 " %s%s", record->file_offset, record->unpacked ? "+ " : "",
		record_name(record->header.type).text);
	if (record->header.type == RECORD_SAMPLE)
		put_sample(dump, record);
	else if (record->header.type < FIRST_PERF_RECORD)
		put_kernel_fields(out, record);
	else
		put_recorder_fields(out, record);
	put_flag(out, "|", record->origin.fields);
	put_origin(out, &record->origin);
	fputc('\n', out);

	const struct placed_payload *placed =
		vec_find(&dump->payloads, &dump->payload_by_record, record->number);

	return (!placed || dump->dump_payload(dump->context, placed->ring, placed->payload, out)) &&
	       !ferror(out);
}

static bool dump_damage(void *context, struct damage damage)
{
	struct dump *dump = context;

	fprintf(dump->out, "0x%08" PRIx64 " damage: ", damage.file_offset);
	if (damage.cause == AUXFLOW_CAUSE_CORRUPT)
		fprintf(dump->out, "%" PRIu64 " corrupt bytes skipped\n", damage.size);
	else
		fputs("the file is cut short\n", dump->out);
	return !ferror(dump->out);
}

static void dump_header(const struct dump *dump)
{
	const struct capture *capture = dump->capture;
	FILE *out = dump->out;

	fprintf(out, "# %s\n", capture->container);
	for (size_t i = 0; i < MIN(dump->header.events.attrs.count, capture->events.count); i++) {
		fputc('#', out);
		put_name(out, "event", capture->events.items[i].name);
		put_attr(out, &dump->header.events.attrs.items[i]);
		fputc('\n', out);
	}
}

static bool index_payloads(struct dump *dump)
{
	vec_foreach (ring, &dump->capture->rings)
		vec_foreach (payload, &ring->payloads)
			if (!vec_add(&dump->payloads, &dump->payload_by_record,
				     payload->record_number,
				     (struct placed_payload){ ring, payload }))
				return false;
	return true;
}

bool dump_perf(const struct capture *capture, payload_dumper *dump_payload, void *context,
	       FILE *out, struct auxflow_error *error)
{
	struct dump dump = {
		.capture = capture, .dump_payload = dump_payload, .context = context, .out = out
	};
	struct visitor visitor = { dump_record, dump_damage, &dump };
	bool ok = (index_payloads(&dump) || fail_memory(error)) &&
		  read_perf_header(&dump.header, &capture->files.items[0], error);

	if (ok) {
		dump_header(&dump);
		ok = walk_records(capture, &dump.header, &visitor, error);
	}
	perf_header_deinit(&dump.header);
	index_map_free(&dump.payload_by_record);
	vec_free(&dump.payloads);
	return ok;
}
