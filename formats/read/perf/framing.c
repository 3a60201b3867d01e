#include "formats/read/perf/framing.h"

enum {
	/* Trace is full of zeros and small numbers, so one good header proves nothing. */
	SOUND_RUN = 3,
	FRAME_BYTES = RECORD_HEADER_SIZE + 8, /* with the size of a payload */
};

struct record_bounds bounds_at(struct record_area *area, uint64_t offset)
{
	uint8_t spare[FRAME_BYTES];
	uint64_t room = area->end - offset, payload = 0;
	struct cursor bytes = { .left = MIN(room, FRAME_BYTES), .swapped = area->swapped };
	struct record_bounds bounds = { .state = BOUNDS_PAST_END,
					.start = offset,
					.end = offset + RECORD_HEADER_SIZE };

	if (room < RECORD_HEADER_SIZE)
		return bounds;
	bytes.at = file_view_peek(&area->view, offset, bytes.left, spare);
	if (bytes.at)
		bounds.header = take_record_header(&bytes);
	if (has_payload(bounds.header.type))
		payload = bounds.header.type == RECORD_AUXTRACE ? take64(&bytes) : take32(&bytes);
	if (!is_possible_header(bounds.header) || payload > INT64_MAX / 2) {
		bounds.state = BOUNDS_IMPOSSIBLE;
		return bounds;
	}
	bounds.end = offset + bounds.header.size + payload;
	if (bounds.end <= area->end)
		bounds.state = BOUNDS_WHOLE;
	return bounds;
}

static bool begins_sound_run(struct record_area *area, uint64_t offset)
{
	for (unsigned count = 0; count < SOUND_RUN; count++) {
		if (area->end - offset < RECORD_HEADER_SIZE)
			return count > 0;

		struct record_bounds bounds = bounds_at(area, offset);

		if (bounds.state == BOUNDS_IMPOSSIBLE)
			return false;
		/* A run may hold a type that is newer than we are, but cannot start with it. */
		if (!is_typical_header(bounds.header) &&
		    (!count || known_record_name(bounds.header.type) ||
		     bounds.state != BOUNDS_WHOLE))
			return false;
		if (bounds.state == BOUNDS_PAST_END)
			return count > 0 || bounds.header.type == RECORD_AUXTRACE;
		offset = bounds.end;
	}
	return true;
}

uint64_t find_sound_record(struct record_area *area, uint64_t from, uint64_t limit)
{
	for (uint64_t at = from; at < limit && area->end - at >= RECORD_HEADER_SIZE; at++) {
		struct cursor bytes = { .at = file_view_get(&area->view, at, RECORD_HEADER_SIZE),
					.left = RECORD_HEADER_SIZE,
					.swapped = area->swapped };

		if (area->view.failed)
			break;
		if (is_possible_header(take_record_header(&bytes)) && begins_sound_run(area, at))
			return at;
	}
	return limit;
}
