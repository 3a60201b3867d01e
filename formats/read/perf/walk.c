#include "formats/read/perf/walk.h"

#include "formats/base/input.h"
#include "formats/read/perf/framing.h"
#include "formats/read/perf/unpack.h"

enum {
	SMALLEST_COMPRESSED = RECORD_HEADER_SIZE + 4 /* a zstd block of one byte */
};

struct record_walk {
	struct perf_header *header;
	const struct visitor *visitor;
	struct auxflow_error *error;
	uint64_t record_count;

	struct trace_file file; /* a copy, because visitors add to capture.files */
	uint32_t file_index;
	struct record_area area;
	uint64_t promised_end; /* above area.end if the header shows that the file was cut */
	bool reported_cut;

	struct unpacker unpacker;
	bool stream_broken; /* zstd cannot go on before the next frame */
	VEC(uint8_t) split; /* simpleperf's SPLIT records so far */
};

static bool report(struct record_walk *walk, enum auxflow_cause cause, uint64_t start, uint64_t end)
{
	struct damage damage = { .cause = cause, .file_offset = start, .size = end - start };

	walk->reported_cut |= cause == AUXFLOW_CAUSE_CUT_SHORT;
	return walk->visitor->damage(walk->visitor->context, damage);
}

static bool report_inside(struct record_walk *walk, const struct record *outer)
{
	return report(walk, AUXFLOW_CAUSE_CORRUPT, outer->file_offset,
		      outer->file_offset + (outer->unpacked ? 0 : outer->header.size));
}

static bool learn_events(struct record_walk *walk, const struct record *record)
{
	struct event_table *events = &walk->header->events;

	if (record->header.type == RECORD_ATTR)
		return add_event(events, &record->attr.attr, record->attr.ids, walk->file.name,
				 walk->error);
	if (record->header.type != RECORD_EVENT_ID)
		return true;
	for (struct cursor pairs = record->content.bytes; pairs.left;) {
		uint64_t event = take64(&pairs), id = take64(&pairs);

		if (event < events->attrs.count &&
		    !add_event_id(events, id, (uint32_t)event, walk->file.name, walk->error))
			return false;
	}
	return true;
}

static bool visit(struct record_walk *walk, struct record *record)
{
	record->file = walk->file_index;
	record->number = ++walk->record_count;
	return learn_events(walk, record) && walk->visitor->record(walk->visitor->context, record);
}

/* False if @bytes are not exactly one record that can be inside another. */
static bool parse_inner(struct record_walk *walk, const struct record *outer, struct cursor bytes,
			struct record *inner)
{
	*inner = (struct record){ .file_offset = outer->file_offset, .unpacked = true };
	return parse_record(inner, bytes, &walk->header->events) &&
	       is_possible_header(inner->header) && inner->header.size == bytes.left &&
	       !has_payload(inner->header.type);
}

static bool join_split(struct record_walk *walk, const struct record *record)
{
	struct cursor piece = record->content.bytes;

	if (record->header.type == RECORD_SPLIT && piece.left) {
		if (walk->split.count + piece.left > MAX_RECORD_SIZE)
			return fail_limit(walk->error, walk->file.name, MAX_RECORD_SIZE,
					  "bytes in a record");
		if (!vec_reserve(&walk->split, piece.left))
			return fail_memory(walk->error);
		memcpy(walk->split.items + walk->split.count, piece.at, piece.left);
		walk->split.count += piece.left;
	} else if (record->header.type == RECORD_SPLIT_END) {
		struct cursor whole = { walk->split.items, walk->split.count, piece.swapped,
					false };
		struct record joined;

		walk->split.count = 0;
		return parse_inner(walk, record, whole, &joined) ? visit(walk, &joined)
								 : report_inside(walk, record);
	}
	return true;
}

static void break_stream(struct record_walk *walk)
{
	walk->stream_broken = true;
	unpacker_restart(&walk->unpacker);
}

/* Visits the whole records of the output. The last may go on in the next compressed record. */
static bool visit_unpacked(struct record_walk *walk, const struct record *outer)
{
	struct cursor *output = &walk->unpacker.output;

	while (output->left >= RECORD_HEADER_SIZE) {
		struct cursor start = *output;
		struct record_header header = take_record_header(&start);
		bool possible = is_possible_header(header) && header.size <= UINT16_MAX;
		struct record inner;

		if (possible && header.size > output->left)
			break;
		/* What zstd got wrong once, it may repeat anywhere later in the stream. */
		if (!possible ||
		    !parse_inner(walk, outer, take_cursor(output, header.size), &inner)) {
			break_stream(walk);
			break;
		}
		if (!unpacker_count_record(&walk->unpacker) || !visit(walk, &inner) ||
		    !join_split(walk, &inner))
			return false;
	}
	return true;
}

static bool open_compressed(struct record_walk *walk, const struct record *record)
{
	struct cursor input = record->content.bytes;

	if (begins_zstd_frame(input))
		walk->stream_broken = false;
	while (!walk->stream_broken) {
		enum unpack_result result = unpack(&walk->unpacker, &input);

		if (result == UNPACK_DONE || result == UNPACK_FAILED)
			return result == UNPACK_DONE;
		if (result == UNPACK_CORRUPT)
			break_stream(walk);
		else if (!visit_unpacked(walk, record))
			return false;
	}
	return report_inside(walk, record);
}

/* False if the record is malformed, or the view has failed. */
static bool parse_at(struct record_walk *walk, struct record_bounds bounds, struct record *record)
{
	uint64_t offset = bounds.start, payload = offset + bounds.header.size;

	if (bounds.header.size < RECORD_HEADER_SIZE || payload > walk->area.end)
		return false;
	if (bounds.header.size > MAX_RECORD_SIZE) {
		walk->area.view.failed = true;
		return fail_limit(walk->error, walk->file.name, MAX_RECORD_SIZE,
				  "bytes in a record");
	}

	struct cursor bytes = { file_view_get(&walk->area.view, offset, bounds.header.size),
				bounds.header.size, walk->area.swapped, false };

	record->file_offset = offset;
	record->unpacked = false;
	record->payload_size = MIN(bounds.end, walk->area.end) - payload;
	record->payload_cut = bounds.state == BOUNDS_PAST_END;
	return bytes.at && parse_record(record, bytes, &walk->header->events);
}

static bool visit_outer(struct record_walk *walk, struct record *record)
{
	uint32_t type = record->header.type;

	if (!visit(walk, record))
		return false;
	if (type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2)
		return open_compressed(walk, record);
	return join_split(walk, record);
}

static bool skip_corrupt(struct record_walk *walk, uint64_t *offset, uint64_t end)
{
	uint64_t start = *offset;

	*offset = end;
	/* Without a piece of its stream, zstd can give wrong bytes and no error. */
	if (end - start >= SMALLEST_COMPRESSED)
		break_stream(walk);
	return !walk->area.view.failed && report(walk, AUXFLOW_CAUSE_CORRUPT, start, end);
}

/* The area ends inside the record at @offset, unless it is the record's size that is wrong. */
static bool step_past_end(struct record_walk *walk, uint64_t *offset, struct record_bounds bounds)
{
	uint64_t start = *offset, end = walk->area.end;
	uint64_t sound = bounds.end <= walk->promised_end && has_payload(bounds.header.type)
				 ? end
				 : find_sound_record(&walk->area, start + 1, end);
	struct record record;

	if (sound < end || (end < walk->file.size && bounds.header.type != RECORD_AUXTRACE))
		return skip_corrupt(walk, offset, sound);
	*offset = end;
	if (parse_at(walk, bounds, &record)) {
		if (!visit(walk, &record))
			return false;
		start = end;
	}
	return !walk->area.view.failed &&
	       report(walk, AUXFLOW_CAUSE_CUT_SHORT, start, MAX(bounds.end, walk->promised_end));
}

static bool skip_record(struct record_walk *walk, uint64_t *offset)
{
	return !walk->area.view.failed &&
	       skip_corrupt(walk, offset,
			    find_sound_record(&walk->area, *offset + 1, walk->area.end));
}

/*
 * A record with a wrong size can look fine itself. It shows in bytes that its fields do not
 * explain, or in what follows it; then sound records inside it settle the matter.
 */
static bool step_whole(struct record_walk *walk, uint64_t *offset, struct record_bounds bounds,
		       struct record_bounds next)
{
	struct record record;
	bool known = known_record_name(bounds.header.type);
	bool in_step = bounds.end == walk->area.end ||
		       (next.state == BOUNDS_WHOLE && known_record_name(next.header.type));
	bool evident = known && in_step && bounds.header.size <= UINT16_MAX &&
		       parse_at(walk, bounds, &record) && !record.has_slack;

	if (!evident) {
		uint64_t sound = find_sound_record(&walk->area, bounds.start + RECORD_HEADER_SIZE,
						   bounds.end);

		if (sound < bounds.end)
			return skip_corrupt(walk, offset, sound);
		if ((!known && next.state == BOUNDS_IMPOSSIBLE) || !parse_at(walk, bounds, &record))
			return skip_record(walk, offset);
	}
	*offset = bounds.end;
	return !walk->area.view.failed && visit_outer(walk, &record);
}

static bool walk_area(struct record_walk *walk, uint64_t offset)
{
	struct record_bounds next = { .start = UINT64_MAX };

	while (offset < walk->area.end) {
		struct record_bounds bounds =
			next.start == offset ? next : bounds_at(&walk->area, offset);
		bool ok;

		if (bounds.state == BOUNDS_WHOLE) {
			next = bounds_at(&walk->area, bounds.end);
			ok = step_whole(walk, &offset, bounds, next);
		} else if (bounds.state == BOUNDS_PAST_END) {
			ok = step_past_end(walk, &offset, bounds);
		} else {
			ok = skip_record(walk, &offset);
		}
		if (!ok)
			return false;
	}

	bool incomplete = offset < walk->promised_end || walk->unpacker.output.left ||
			  walk->unpacker.is_inside_block;

	return !incomplete || walk->reported_cut ||
	       report(walk, AUXFLOW_CAUSE_CUT_SHORT, offset, walk->promised_end);
}

static bool walk_section(struct record_walk *walk, const struct capture *capture, uint32_t file,
			 struct file_section section)
{
	walk->file = capture->files.items[file];
	walk->file_index = file;
	walk->promised_end = section.offset + section.size;
	walk->area = (struct record_area){ .view = { .file = &walk->file, .error = walk->error },
					   .end = MIN(walk->promised_end, walk->file.size),
					   .swapped = walk->header->swapped };
	walk->reported_cut = walk->stream_broken = false;
	walk->split.count = 0;
	unpacker_restart(&walk->unpacker);

	bool ok = walk_area(walk, section.offset);

	file_view_deinit(&walk->area.view);
	return ok;
}

bool walk_records(const struct capture *capture, struct perf_header *header,
		  const struct visitor *visitor, struct auxflow_error *error)
{
	struct record_walk walk = { .header = header,
				    .visitor = visitor,
				    .error = error,
				    .unpacker = { .name = capture->name, .error = error } };
	/* simpleperf can keep the maps from before the recording in a feature. */
	bool ok = walk_section(&walk, capture, 0, header->features[FEATURE_INIT_MAP]) &&
		  walk_section(&walk, capture, 0, header->data);

	for (uint32_t i = 1; ok && i < capture->files.count; i++)
		if (capture->files.items[i].content == CONTENT_RECORDS)
			ok = walk_section(&walk, capture, i,
					  (struct file_section){ 0, capture->files.items[i].size });
	unpacker_deinit(&walk.unpacker);
	vec_free(&walk.split);
	return ok;
}
