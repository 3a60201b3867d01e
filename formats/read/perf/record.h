/* One record, parsed. Its text and cursors point into the bytes that it came from. */
#pragma once

#include "formats/read/perf/events.h"

struct record_header {
	uint32_t type, size;
	uint16_t misc;
};

/* Who, where and when: a record's trailer, or the same fields of a sample. */
struct record_origin {
	uint64_t fields; /* which are there: SAMPLE_TID and so on */
	uint64_t time, id, stream_id;
	int32_t pid, tid, cpu; /* or AUXFLOW_UNKNOWN */
};

struct sample_fields {
	uint64_t ip, address, period, weight, data_source, physical_address;
	uint64_t callchain_length, branch_count;
	struct cursor raw, aux;
};

struct map_fields {
	uint64_t start, size, file_offset;
	const char *name;
	struct build_id build_id;
	struct inode inode;
	bool executable;
};

struct record {
	struct record_header header;

	/* The walk fills these in. */
	uint32_t file;        /* index into capture.files */
	uint64_t file_offset; /* its own, or that of the record that it was unpacked from */
	uint64_t number;      /* from 1 */
	bool unpacked;
	uint64_t payload_size; /* what the file has of the bytes that follow the record */
	bool payload_cut;

	const uint8_t *bytes;
	uint32_t event; /* or NO_INDEX */
	struct record_origin origin;
	bool has_slack;   /* it is longer than its fields */
	int32_t pid, tid; /* in the body, where the type has them */
	union {
		struct sample_fields sample;
		struct map_fields map; /* BUILD_ID has the name and the id */
		const char *comm;
		struct {
			int32_t pid, tid;
		} parent;
		struct {
			uint64_t id, count;
		} lost;
		struct {
			uint64_t offset, size, flags;
		} aux;
		uint64_t hardware_id;
		struct {
			uint64_t address, size;
			const char *name;
			uint16_t flags, old_size;
			const uint8_t *bytes; /* the old ones, then the new */
		} kernel_code;                /* KSYMBOL, TEXT_POKE */
		struct {
			struct attr attr;
			struct cursor ids;
		} attr;
		struct {
			uint64_t key;     /* the config for EVENT_TYPE, an id for EVENT_UPDATE */
			const char *name; /* NULL for an update of something else */
		} event_name;
		struct {
			uint64_t offset, reference;
			uint32_t index;
			int32_t cpu;
		} auxtrace;
		struct time_conversion time_conversion;
		/* AUXTRACE_INFO, FEATURE, ID_INDEX, EVENT_ID and those that hold other records. */
		struct {
			uint64_t kind; /* the trace type or the feature */
			struct cursor bytes;
		} content;
	};
};

static inline struct record_header take_record_header(struct cursor *cursor)
{
	struct record_header header = { .type = take32(cursor) };

	header.misc = take16(cursor);
	header.size = take16(cursor);
	if (header.type >= FIRST_SIMPLEPERF_RECORD) {
		header.size |= (uint32_t)header.misc << 16;
		header.misc = 0;
	}
	return header;
}

/* Whether some recorder, perhaps a newer one, could have written @header. */
static inline bool is_possible_header(struct record_header header)
{
	return header.type && header.type < RECORD_TYPE_LIMIT && header.size >= RECORD_HEADER_SIZE;
}

/* Whether it looks just as a known recorder writes it. */
bool is_typical_header(struct record_header header);

static inline bool has_payload(uint32_t type)
{
	return type == RECORD_AUXTRACE || type == RECORD_TRACING_DATA;
}

static inline bool is_guest(struct record_header header)
{
	return (header.misc & MISC_CPU_MODE) >= MODE_GUEST_KERNEL;
}

/* perf's name without PERF_RECORD_, or NULL. */
const char *known_record_name(uint32_t type);

struct record_name {
	char text[24];
};
/* Also for unknown types. */
struct record_name record_name(uint32_t type);

/* @bytes is the whole record. False if its fields do not fit in it, or cannot be right. */
bool parse_record(struct record *record, struct cursor bytes, const struct event_table *events);

/* The body of a BUILD_ID record, which is also an entry of that feature. */
struct map_fields take_build_id_entry(struct cursor *body, uint16_t misc);
