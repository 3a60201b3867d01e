#include "formats/perf/framing.h"

enum {
	/* Trace is full of zeros and small numbers, so one good header proves nothing. */
	SOUND_RUN = 3,
	FRAME_BYTES = RECORD_HEADER_SIZE + 8, /* with the size of a payload */
};

struct frame frame_at(struct record_area *area, uint64_t offset)
{
	uint8_t spare[FRAME_BYTES];
	uint64_t room = area->end - offset, payload = 0;
	struct cursor bytes = { .left = MIN(room, FRAME_BYTES), .swapped = area->swapped };
	struct frame frame = { .state = FRAME_PAST_END,
			       .start = offset,
			       .end = offset + RECORD_HEADER_SIZE };

	if (room < RECORD_HEADER_SIZE)
		return frame;
	bytes.at = file_view_peek(&area->view, offset, bytes.left, spare);
	if (bytes.at)
		frame.header = take_record_header(&bytes);
	if (has_payload(frame.header.type))
		payload = frame.header.type == RECORD_AUXTRACE ? take64(&bytes) : take32(&bytes);
	if (!is_possible_header(frame.header) || payload > INT64_MAX / 2) {
		frame.state = FRAME_IMPOSSIBLE;
		return frame;
	}
	frame.end = offset + frame.header.size + payload;
	if (frame.end <= area->end)
		frame.state = FRAME_WHOLE;
	return frame;
}

static bool begins_sound_run(struct record_area *area, uint64_t offset)
{
	for (unsigned count = 0; count < SOUND_RUN; count++) {
		if (area->end - offset < RECORD_HEADER_SIZE)
			return count > 0;

		struct frame frame = frame_at(area, offset);

		if (frame.state == FRAME_IMPOSSIBLE)
			return false;
		/* A run may hold a type that is newer than we are, but cannot start with it. */
		if (!is_typical_header(frame.header) &&
		    (!count || known_record_name(frame.header.type) || frame.state != FRAME_WHOLE))
			return false;
		if (frame.state == FRAME_PAST_END)
			return count > 0 || frame.header.type == RECORD_AUXTRACE;
		offset = frame.end;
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
