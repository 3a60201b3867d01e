/* Decoders read trace by file offset, so trace that was compressed goes to a temporary file. */
#include "formats/read/perf/file_view.h"
#include "formats/read/perf/reading.h"
#include "formats/read/perf/unpack.h"

enum {
	PIECE_SIZE = 64 << 10
};

bool spool_payload(struct reading *reading, struct payload *payload, struct cursor bytes)
{
	struct capture *capture = reading->capture;

	if (vec_last(&capture->files)->content != CONTENT_TRACE &&
	    !add_spool(capture, CONTENT_TRACE, reading->error))
		return false;

	struct trace_file *spool = vec_last(&capture->files);

	payload->file = (uint32_t)capture->files.count - 1;
	payload->file_offset = spool->size - payload->size;
	payload->size += bytes.left;
	return spool_append(spool, bytes.at, bytes.left, reading->error);
}

static enum unpack_result spool_piece(struct reading *reading, struct unpacker *unpacker,
				      struct cursor piece, struct payload *payload)
{
	enum unpack_result result;

	while ((result = unpack(unpacker, &piece)) == UNPACK_OUTPUT)
		if (!spool_payload(reading, payload, take_rest(&unpacker->output)))
			return UNPACK_FAILED;
	return result;
}

/* What does not come out is then missing for the AUX records that name it, which is a gap. */
static bool decompress_payload(struct reading *reading, struct file_view *view,
			       struct unpacker *unpacker, struct payload *payload)
{
	uint64_t at = payload->file_offset, end = at + payload->size;
	enum unpack_result result = UNPACK_DONE;

	payload->size = 0;
	unpacker_restart(unpacker);
	for (; at < end && result == UNPACK_DONE; at += PIECE_SIZE) {
		struct cursor piece = { .left = MIN(end - at, PIECE_SIZE) };

		piece.at = file_view_get(view, at, piece.left);
		result = piece.at ? spool_piece(reading, unpacker, piece, payload) : UNPACK_FAILED;
	}
	if (result == UNPACK_CORRUPT)
		return warn(reading->capture, reading->error, "some compressed trace is corrupt");
	return result == UNPACK_DONE;
}

/* When simpleperf compresses records, it also makes each payload a zstd frame of its own. */
bool decompress_payloads(struct reading *reading)
{
	struct trace_file file = reading->capture->files.items[0];
	struct file_view view = { .file = &file, .error = reading->error };
	struct unpacker unpacker = { .name = file.name, .error = reading->error };
	bool ok = true;

	if (!reading->header.simpleperf || !reading->compressed)
		return true;
	vec_foreach (ring, &reading->capture->rings)
		vec_foreach (payload, &ring->payloads)
			if (ok && !payload->file)
				ok = decompress_payload(reading, &view, &unpacker, payload);
	unpacker_deinit(&unpacker);
	file_view_deinit(&view);
	return ok;
}
