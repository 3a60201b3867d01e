#include "formats/read/perf/record.h"

#include "formats/read/perf/sample_fields.h"

enum {
	PROT_EXECUTE = 4,
	UPDATE_NAME = 2, /* the kind of EVENT_UPDATE */
};

static void take_thread(struct record *record, struct cursor *body)
{
	record->pid = (int32_t)take32(body);
	record->tid = (int32_t)take32(body);
}

static void take_build_id(struct cursor *body, struct build_id *id)
{
	const uint8_t *bytes = take_bytes(body, sizeof id->bytes);

	if (bytes)
		memcpy(id->bytes, bytes, sizeof id->bytes);
}

/* Clears what is past the id, so that equal ids are equal bytes. */
static void set_build_id_size(struct build_id *id, size_t size)
{
	id->size = (uint8_t)MIN(size, sizeof id->bytes);
	memset(id->bytes + id->size, 0, sizeof id->bytes - id->size);
}

struct map_fields take_build_id_entry(struct cursor *body, uint16_t misc)
{
	struct map_fields entry = { 0 };

	take32(body); /* pid */
	take_build_id(body, &entry.build_id);

	size_t size = take8(body);

	/* Older recorders give no size, and pad a short id with zeros. */
	if (!(misc & MISC_BUILD_ID_SIZE))
		for (size = sizeof entry.build_id.bytes;
		     size && !load32(entry.build_id.bytes + size - 4);)
			size -= 4;
	set_build_id_size(&entry.build_id, size);
	take_bytes(body, 3);
	entry.name = take_text(body);
	return entry;
}

static void take_map(struct record *record, struct cursor *body)
{
	struct map_fields *map = &record->map;

	*map = (struct map_fields){ .executable = !(record->header.misc & MISC_MMAP_DATA) };
	take_thread(record, body);
	map->start = take64(body);
	map->size = take64(body);
	map->file_offset = take64(body);
	if (record->header.type == RECORD_MMAP2) {
		struct cursor identity = take_cursor(body, 24);
		uint32_t protection = take32(body), flags = take32(body);

		if (record->header.misc & MISC_MMAP_BUILD_ID) {
			size_t size = take8(&identity);

			take_bytes(&identity, 3);
			take_build_id(&identity, &map->build_id);
			set_build_id_size(&map->build_id, size);
		} else {
			map->inode.major = take32(&identity);
			map->inode.minor = take32(&identity);
			map->inode.number = take64(&identity);
			map->inode.generation = take64(&identity);
		}
		/* perf leaves both 0 in the maps that it makes up for the kernel and JIT code. */
		if ((protection || flags) && !(protection & PROT_EXECUTE))
			map->executable = false;
	}
	map->name = take_text(body);
}

static void take_task(struct record *record, struct cursor *body)
{
	record->pid = (int32_t)take32(body);
	record->parent.pid = (int32_t)take32(body);
	record->tid = (int32_t)take32(body);
	record->parent.tid = (int32_t)take32(body);
	take64(body); /* the time again */
}

/* The event whose layout a record has. An unknown id does no harm where all layouts are alike. */
static const struct attr *layout_of(const struct event_table *events, uint32_t event, bool differ)
{
	if (event == NO_INDEX)
		return differ ? NULL : events->attrs.items;
	return &events->attrs.items[event];
}

/* Takes the trailer off the end of @body. */
static void split_trailer(struct record *record, struct cursor *body,
			  const struct event_table *events)
{
	record->event = event_of_trailer(events, *body);

	const struct attr *attr = layout_of(events, record->event, events->trailers_differ);
	uint64_t fields = attr ? trailer_fields(attr) : 0;
	struct cursor trailer = *body;

	/* If the trailer does not fit, the difference wraps and fails the cursor. */
	*body = take_cursor(&trailer, trailer.left - 8 * (size_t)count_fields(fields));
	take_trailer(&trailer, fields, &record->origin);
}

/* Some kernels gave these too large a size, so the trailer is right after the fields. */
static void take_oversized(struct record *record, struct cursor *body,
			   const struct event_table *events)
{
	record->kernel_code.name = "";
	record->kernel_code.address = take64(body);
	if (record->header.type == RECORD_KSYMBOL) {
		record->kernel_code.size = take32(body);
		take16(body); /* type */
		record->kernel_code.flags = take16(body);
		record->kernel_code.name = take_text(body);
	} else if (record->header.type == RECORD_TEXT_POKE) {
		uint64_t old_size = record->kernel_code.old_size = take16(body);

		record->kernel_code.size = take16(body);
		record->kernel_code.bytes =
			take_bytes(body, (4 + old_size + record->kernel_code.size + 7) / 8 * 8 - 4);
	} else {
		take64(body); /* a BPF program's tag */
	}

	struct cursor rest = take_rest(body);

	for (size_t words = 1; words <= count_fields(TRAILER_FIELDS); words++) {
		struct cursor copy = rest, trailer = take_cursor(&copy, 8 * words);
		uint32_t event = event_of_trailer(events, trailer);

		if (!trailer.failed && event != NO_INDEX &&
		    count_fields(trailer_fields(&events->attrs.items[event])) == words) {
			split_trailer(record, &trailer, events);
			return;
		}
	}
}

static void take_kernel_fields(struct record *record, struct cursor *body)
{
	switch (record->header.type) {
	case RECORD_MMAP:
	case RECORD_MMAP2:
		take_map(record, body);
		break;
	case RECORD_LOST:
	case RECORD_LOST_SAMPLES:
		record->lost.id = record->header.type == RECORD_LOST ? take64(body) : 0;
		record->lost.count = take64(body);
		break;
	case RECORD_COMM:
		take_thread(record, body);
		record->comm = take_text(body);
		break;
	case RECORD_EXIT:
	case RECORD_FORK:
		take_task(record, body);
		break;
	case RECORD_AUX:
		record->aux.offset = take64(body);
		record->aux.size = take64(body);
		record->aux.flags = take64(body);
		break;
	case RECORD_ITRACE_START:
	case RECORD_SWITCH_CPU_WIDE:
		take_thread(record, body);
		break;
	case RECORD_SWITCH:
		break;
	case RECORD_AUX_OUTPUT_HW_ID:
		record->hardware_id = take64(body);
		break;
	default:
		take_rest(body);
	}
}

static void take_kernel_record(struct record *record, struct cursor *body,
			       const struct event_table *events)
{
	uint32_t type = record->header.type;

	if (type == RECORD_SAMPLE) {
		record->event = event_of_sample(events, *body);

		const struct attr *attr = layout_of(events, record->event, events->samples_differ);

		take_sample(body, attr ? attr : &(struct attr){ 0 }, &record->origin,
			    &record->sample);
	} else if (type == RECORD_KSYMBOL || type == RECORD_BPF_EVENT || type == RECORD_TEXT_POKE) {
		take_oversized(record, body, events);
	} else {
		if (known_record_name(type)) {
			body->failed |= body->left % 8 != 0;
			split_trailer(record, body, events);
		}
		take_kernel_fields(record, body);
	}
}

static void take_attr(struct record *record, struct cursor *body)
{
	struct cursor start = *body;

	take32(&start);

	uint32_t size = take32(&start);

	record->attr.attr = parse_attr(take_cursor(body, MAX(size, SMALLEST_ATTR)));
	record->attr.ids = take_rest(body);
}

static void take_time_conversion(struct time_conversion *conversion, struct cursor *body)
{
	uint64_t shift = take64(body);

	*conversion = (struct time_conversion){ .valid = true, .shift = (uint8_t)(shift & 63) };
	conversion->multiplier = take64(body);
	conversion->zero = take64(body);
	if (body->left >= 18) {
		conversion->cycles = take64(body);
		conversion->mask = take64(body);
		conversion->valid = take8(body);
		conversion->wraps = take8(body);
	}
	conversion->valid &= shift < 64 && conversion->multiplier;
}

static void take_auxtrace(struct record *record, struct cursor *body)
{
	take64(body); /* the payload's size, which is the walk's business */
	record->auxtrace.offset = take64(body);
	record->auxtrace.reference = take64(body);
	record->auxtrace.index = take32(body);
	record->tid = (int32_t)take32(body);
	record->auxtrace.cpu = (int32_t)take32(body);
	take32(body);
	body->failed |= record->auxtrace.cpu < AUXFLOW_UNKNOWN || record->auxtrace.cpu >= MAX_CPUS;
}

/* A count, and as many entries. */
static struct cursor take_entries(struct cursor *body, uint64_t entry_size)
{
	uint64_t count = take64(body);

	return take_cursor(body, MIN(count, UINT32_MAX) * entry_size);
}

static void take_recorder_record(struct record *record, struct cursor *body)
{
	switch (record->header.type) {
	case RECORD_FINISHED_ROUND:
	case RECORD_FINISHED_INIT:
		return;
	case RECORD_AUXTRACE:
		take_auxtrace(record, body);
		return;
	case RECORD_TIME_CONV:
		take_time_conversion(&record->time_conversion, body);
		return;
	case RECORD_ATTR:
		take_attr(record, body);
		break;
	case RECORD_EVENT_TYPE:
		record->event_name.key = take64(body);
		record->event_name.name = take_text(body);
		break;
	case RECORD_EVENT_UPDATE: {
		bool is_name = take64(body) == UPDATE_NAME;

		record->event_name.key = take64(body);
		record->event_name.name = is_name ? take_text(body) : NULL;
		break;
	}
	case RECORD_BUILD_ID:
		record->map = take_build_id_entry(body, record->header.misc);
		break;
	case RECORD_ID_INDEX:
		record->content.bytes = take_entries(body, 32);
		break;
	case RECORD_EVENT_ID:
		record->content.bytes = take_entries(body, 16);
		break;
	case RECORD_AUXTRACE_INFO:
		record->content.kind = take32(body);
		take32(body);
		record->content.bytes = take_rest(body);
		break;
	case RECORD_FEATURE:
		record->content.kind = take64(body);
		record->content.bytes = take_rest(body);
		break;
	case RECORD_COMPRESSED2:
		record->content.bytes = take_entries(body, 1);
		return;
	default:
		record->content.bytes = take_rest(body);
	}
	take_rest(body);
}

bool parse_record(struct record *record, struct cursor bytes, const struct event_table *events)
{
	record->bytes = bytes.at;
	record->header = take_record_header(&bytes);
	record->event = NO_INDEX;
	record->pid = record->tid = AUXFLOW_UNKNOWN;
	record->origin = (struct record_origin){ .pid = AUXFLOW_UNKNOWN,
						 .tid = AUXFLOW_UNKNOWN,
						 .cpu = AUXFLOW_UNKNOWN };
	if (record->header.type < FIRST_PERF_RECORD)
		take_kernel_record(record, &bytes, events);
	else
		take_recorder_record(record, &bytes);
	record->has_slack = bytes.left >= RECORD_HEADER_SIZE;

	/* Lower pids have a meaning of their own in a capture. */
	return !bytes.failed && record->pid >= AUXFLOW_UNKNOWN &&
	       record->origin.pid >= AUXFLOW_UNKNOWN && record->origin.cpu >= AUXFLOW_UNKNOWN &&
	       record->origin.cpu < MAX_CPUS;
}
