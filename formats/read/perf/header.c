#include "formats/read/perf/header.h"

#include "formats/base/input.h"
#include "formats/read/perf/file_view.h"
#include "formats/read/perf/perf.h"

#include <inttypes.h>

enum {
	PIPE_HEADER_SIZE = 16,
	OLD_HEADER_SIZE = 72, /* no feature bitmap */
	FILE_HEADER_SIZE = 104,
	SECTION_SIZE = 16,
	LARGEST_ATTR = 4096, /* the kernel takes no more than a page */
};

static const char MAGIC[] = "PERFILE2", SWAPPED_MAGIC[] = "2ELIFREP";

bool is_perf_magic(const uint8_t bytes[PERF_MAGIC_SIZE])
{
	return !memcmp(bytes, MAGIC, PERF_MAGIC_SIZE) ||
	       !memcmp(bytes, SWAPPED_MAGIC, PERF_MAGIC_SIZE);
}

static bool fail_cut(const struct file_view *view)
{
	return fail(view->error, AUXFLOW_ERROR_DAMAGED,
		    "%s is cut short inside its header, after %" PRIu64
		    " bytes; copy it again, or record again",
		    view->file->name, view->file->size);
}

static bool fail_corrupt(const struct file_view *view, const char *field)
{
	return fail(view->error, AUXFLOW_ERROR_DAMAGED,
		    "%s has a corrupt header (%s); copy it again, or record again",
		    view->file->name, field);
}

static bool check_magic(const struct file_view *view, struct cursor start)
{
	static const struct {
		const char *magic, *meaning;
	} others[] = {
		{ "\177ELF", "it is a program; name the perf.data file that perf record wrote" },
		{ "\x1f\x8b", "it begins like gzip, but its header is damaged; copy it again" },
		{ "PK\3\4", "it is a zip file; unpack it first" },
		{ "[snapshot]", "name the snapshot's folder, not a file in it" },
	};
	const char *name = view->file->name;
	const char *meaning =
		"name a perf.data file, an OpenCSD snapshot directory or an lldb bundle";
	size_t size = MIN(start.left, PERF_MAGIC_SIZE);

	if (!memcmp(start.at, MAGIC, size) || !memcmp(start.at, SWAPPED_MAGIC, size))
		return true;
	if (size == PERF_MAGIC_SIZE &&
	    (!memcmp(start.at, "PERFFILE", size) || !memcmp(start.at, "ELIFFREP", size)))
		return fail(view->error, AUXFLOW_ERROR_UNSUPPORTED,
			    "%s is in the legacy PERFFILE format, which is older than hardware "
			    "tracing; record again with a newer perf",
			    name);
	for (size_t i = 0; i < ARRAY_COUNT(others); i++)
		if (start.left >= strlen(others[i].magic) &&
		    !memcmp(start.at, others[i].magic, strlen(others[i].magic)))
			meaning = others[i].meaning;
	return fail(view->error, AUXFLOW_ERROR_NOT_CAPTURE, "%s is not a capture: %s", name,
		    meaning);
}

static struct file_section take_section(struct cursor *cursor)
{
	uint64_t offset = take64(cursor);

	return (struct file_section){ offset, take64(cursor) };
}

static bool is_inside(struct file_section section, const struct trace_file *file)
{
	return section.offset <= file->size && section.size <= file->size - section.offset;
}

static bool load_section(struct file_view *view, struct file_section section, bool swapped,
			 struct cursor *cursor)
{
	*cursor = (struct cursor){ .left = section.size, .swapped = swapped };
	cursor->at = section.size ? file_view_get(view, section.offset, section.size)
				  : (const uint8_t *)"";
	return cursor->at;
}

static bool read_attr_entry(struct perf_header *header, struct file_view *view,
			    struct file_section entry)
{
	const char *name = view->file->name;
	struct cursor bytes;

	if (!load_section(view, entry, header->swapped, &bytes))
		return false;

	struct attr attr = parse_attr(take_cursor(&bytes, entry.size - SECTION_SIZE));
	struct file_section ids = take_section(&bytes);

	if (ids.size / 8 > MAX_EVENT_IDS)
		return fail_limit(view->error, name, MAX_EVENT_IDS, "event ids");
	if (ids.size && !is_inside(ids, view->file))
		return fail_cut(view);
	return load_section(view, ids, header->swapped, &bytes) &&
	       add_event(&header->events, &attr, bytes, name, view->error);
}

static bool read_attrs(struct perf_header *header, struct file_view *view,
		       struct file_section attrs, uint64_t entry_size)
{
	if (entry_size < SMALLEST_ATTR + SECTION_SIZE || entry_size > LARGEST_ATTR + SECTION_SIZE)
		return fail_corrupt(view, "the size of an attr");
	if (attrs.size / entry_size > MAX_EVENTS)
		return fail_limit(view->error, view->file->name, MAX_EVENTS, "events");
	if (!is_inside(attrs, view->file))
		return fail_cut(view);
	for (uint64_t at = 0; at + entry_size <= attrs.size; at += entry_size)
		if (!read_attr_entry(header, view,
				     (struct file_section){ attrs.offset + at, entry_size }))
			return false;
	return true;
}

static void take_bitmap(struct cursor *cursor, uint64_t bitmap[FEATURE_COUNT / 64])
{
	for (size_t i = 0; i < FEATURE_COUNT / 64; i++)
		bitmap[i] = take64(cursor);
	/* It is an array of longs, so a 32-bit big-endian recorder has the halves exchanged. */
	if (cursor->swapped && count_fields(bitmap[0] >> 32) > count_fields(bitmap[0] << 32))
		for (size_t i = 0; i < FEATURE_COUNT / 64; i++)
			bitmap[i] = bitmap[i] << 32 | bitmap[i] >> 32;
}

static bool read_feature_table(struct perf_header *header, struct file_view *view,
			       const uint64_t *bitmap)
{
	struct file_section slot = { header->data.offset + header->data.size, SECTION_SIZE };

	for (unsigned feature = 0; feature < FEATURE_COUNT; feature++) {
		struct cursor bytes;

		if (!(bitmap[feature / 64] >> feature % 64 & 1))
			continue;
		if (!is_inside(slot, view->file)) {
			header->features_lost = true;
			break;
		}
		if (!load_section(view, slot, header->swapped, &bytes))
			return false;

		struct file_section section = take_section(&bytes);

		if (is_inside(section, view->file))
			header->features[feature] = section;
		else
			header->features_lost = true;
		slot.offset += SECTION_SIZE;
	}
	return true;
}

/* @start is past the magic and the header's size. */
static bool read_file_layout(struct perf_header *header, struct file_view *view,
			     struct cursor start)
{
	uint64_t bitmap[FEATURE_COUNT / 64], entry_size = take64(&start);
	struct file_section attrs = take_section(&start);

	header->data = take_section(&start);
	take_section(&start); /* event types */
	take_bitmap(&start, bitmap);
	header->simpleperf = bitmap[FIRST_SIMPLEPERF_FEATURE / 64] != 0;
	if (!read_attrs(header, view, attrs, entry_size))
		return false;
	if (header->data.offset < OLD_HEADER_SIZE || header->data.offset > INT64_MAX ||
	    header->data.size > INT64_MAX)
		return fail_corrupt(view, "the place of the records");
	if (header->data.offset > view->file->size)
		return fail_cut(view);
	if (header->data.size)
		return read_feature_table(header, view, bitmap);
	header->unfinished = true;
	header->data.size = view->file->size - header->data.offset;
	/* Attrs need not come first. */
	if (attrs.offset >= header->data.offset)
		header->data.size = attrs.offset - header->data.offset;
	return true;
}

static bool read_any_layout(struct perf_header *header, struct file_view *view)
{
	const struct trace_file *file = view->file;
	struct cursor start;

	if (!file->size)
		return fail(view->error, AUXFLOW_ERROR_NOT_CAPTURE,
			    "%s is empty; check that perf record ran and could write to it",
			    file->name);
	if (!load_section(view, (struct file_section){ 0, MIN(file->size, FILE_HEADER_SIZE) },
			  false, &start) ||
	    !check_magic(view, start))
		return false;
	if (file->size < PIPE_HEADER_SIZE)
		return fail_cut(view);
	start.swapped = header->swapped = memcmp(start.at, MAGIC, PERF_MAGIC_SIZE) != 0;
	take_bytes(&start, PERF_MAGIC_SIZE);

	uint64_t size = take64(&start);

	if (size == PIPE_HEADER_SIZE) {
		header->piped = true;
		header->data = (struct file_section){ size, file->size - size };
		return true;
	}
	if (size != OLD_HEADER_SIZE && (size < FILE_HEADER_SIZE || size > UINT16_MAX))
		return fail_corrupt(view, "its own size");
	if (size > file->size)
		return fail_cut(view);
	start.left = MIN(start.left, size - PIPE_HEADER_SIZE);
	return read_file_layout(header, view, start);
}

bool read_perf_header(struct perf_header *header, const struct trace_file *file,
		      struct auxflow_error *error)
{
	struct file_view view = { .file = file, .error = error };
	bool ok = read_any_layout(header, &view);

	file_view_deinit(&view);
	return ok;
}

void perf_header_deinit(struct perf_header *header)
{
	event_table_deinit(&header->events);
}
