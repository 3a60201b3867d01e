#include "formats/read/raw/trace_port.h"

#include "decoder/base/bytes.h"
#include "decoder/base/file.h"
#include "decoder/input/frames.h"
#include "formats/base/input.h"

enum {
	PIECE_SIZE = 1 << 20,
	FULL_SYNC_SIZE = 4,
	HALF_SYNC_SIZE = 2,
	/* Of frames before a slip that are dropped. Decoders notice older damage. */
	DOUBTED_SIZE = 4096,
	DSTREAM_BLOCK = 512,
	DSTREAM_DATA = 504,
	DSTREAM_WORD_COUNT = 508, /* its offset in a block */
};

/* No frame has 0xff, a reserved id, in an even byte. A half sync is the last two bytes. */
#define FULL_SYNC "\xff\xff\xff\x7f"
#define BARRIER FULL_SYNC FULL_SYNC FULL_SYNC FULL_SYNC

struct port {
	struct capture *capture;
	const struct ring *ring;
	enum port_wrapping wrapping;
	struct auxflow_error *error;
	uint64_t offset; /* in the ring */
	size_t payload;  /* that holds it */
	size_t in_size, out_size;
	size_t to_skip;    /* bytes of a frame that began before the capture */
	size_t since_sync; /* bytes of frames */
	uint8_t in[PIECE_SIZE + FULL_SYNC_SIZE];
	/* A slip replaces at least five bytes, with the sync, by a barrier. */
	uint8_t out[DOUBTED_SIZE + 4 * (PIECE_SIZE + FRAME_SIZE)];
};

/* ---- Reading ---- */

/* The last blocks are filled up with zeros. */
static size_t data_in_block(const uint8_t *block, size_t size)
{
	size_t data = MIN(size, DSTREAM_DATA);
	size_t stated = size == DSTREAM_BLOCK ? 4 * (size_t)block[DSTREAM_WORD_COUNT] : data;

	for (size_t at = stated; at < data; at++)
		if (block[at])
			return data;
	return MIN(stated, data);
}

static size_t drop_footers(uint8_t *bytes, size_t size)
{
	size_t kept = 0;

	for (size_t at = 0; at < size; at += DSTREAM_BLOCK) {
		size_t data = data_in_block(bytes + at, MIN(size - at, DSTREAM_BLOCK));

		memmove(bytes + kept, bytes + at, data);
		kept += data;
	}
	return kept;
}

static bool is_at_end(const struct port *port)
{
	return port->offset == port->ring->records.items[0].size;
}

/* Append the ring's next piece to `in`. */
static bool read_piece(struct port *port)
{
	uint8_t *piece = port->in + port->in_size;
	size_t size = 0;

	while (size < PIECE_SIZE && !is_at_end(port)) {
		const struct payload *payload = &port->ring->payloads.items[port->payload];
		const struct trace_file *file = &port->capture->files.items[payload->file];
		uint64_t skip = port->offset - payload->offset;
		size_t part = MIN(payload->size - skip, PIECE_SIZE - size);

		if (!read_exactly(file->fd, piece + size, part, skip))
			return fail_read(port->error, file->name);
		size += part;
		port->offset += part;
		port->payload += skip + part == payload->size;
	}
	port->in_size += port->wrapping == PORT_DSTREAM ? drop_footers(piece, size) : size;
	return true;
}

/* ---- Syncs ---- */

static bool has_sync_at(const struct port *port, size_t at, size_t size)
{
	return port->in_size - at >= size &&
	       !memcmp(port->in + at, &FULL_SYNC[FULL_SYNC_SIZE - size], size);
}

/* A buffer in memory has syncs only as barriers. Damage seldom looks like half a sync. */
static bool begins_like_port(const struct port *port)
{
	size_t half_syncs = 0, damaged = 0;

	for (size_t at = 0; at < port->in_size; at++) {
		if (port->in[at] != 0xff)
			continue;
		if (at % FRAME_SIZE == 0 && port->in_size - at >= FRAME_SIZE &&
		    !memcmp(port->in + at, BARRIER, FRAME_SIZE))
			at += FRAME_SIZE - 1;
		else if (has_sync_at(port, at, FULL_SYNC_SIZE))
			return true;
		else if (at % 2 == 0)
			++*(has_sync_at(port, at, HALF_SYNC_SIZE) ? &half_syncs : &damaged);
	}
	return half_syncs && !damaged;
}

/* Whole frames end at the first full sync. */
static void align(struct port *port)
{
	const uint8_t *sync = memmem(port->in, port->in_size, FULL_SYNC, FULL_SYNC_SIZE);
	size_t first = sync ? (size_t)(sync - port->in) : 0, bytes = first;

	for (size_t at = first % 2; at < first; at += 2)
		bytes -= has_sync_at(port, at, HALF_SYNC_SIZE) ? HALF_SYNC_SIZE : 0;
	port->to_skip = bytes % FRAME_SIZE;
	port->since_sync = FRAME_SIZE - port->to_skip;
}

/* Inside a frame it shows that bytes were lost, which garbled the frames since. */
static void pass_full_sync(struct port *port)
{
	size_t partial = port->since_sync % FRAME_SIZE;

	if (partial) {
		port->out_size -=
			MIN(MIN(port->since_sync, DOUBTED_SIZE + partial), port->out_size);
		memcpy(port->out + port->out_size, BARRIER, FRAME_SIZE);
		port->out_size += FRAME_SIZE;
	}
	port->since_sync = 0;
}

static void keep(struct port *port, const uint8_t *bytes, size_t size)
{
	size_t skipped = MIN(port->to_skip, size);

	memcpy(port->out + port->out_size, bytes + skipped, size - skipped);
	port->out_size += size - skipped;
	port->to_skip -= skipped;
	port->since_sync += size;
}

/* From `in` to `out`. What may be the start of a sync waits for the next piece. */
static void drop_syncs(struct port *port)
{
	size_t at = 0,
	       end = port->in_size - MIN(port->in_size, is_at_end(port) ? 0 : FULL_SYNC_SIZE);

	while (at < end) {
		if (has_sync_at(port, at, FULL_SYNC_SIZE)) {
			pass_full_sync(port);
			at += FULL_SYNC_SIZE;
		} else if (port->since_sync % 2 == 0 && has_sync_at(port, at, HALF_SYNC_SIZE)) {
			at += HALF_SYNC_SIZE;
		} else {
			const uint8_t *next = memchr(port->in + at + 1, 0xff, end - at - 1);
			size_t size = (next ? (size_t)(next - port->in) : end) - at;

			keep(port, port->in + at, size);
			at += size;
		}
	}
	port->in_size -= at;
	memmove(port->in, port->in + at, port->in_size);
}

/* ---- Writing ---- */

/* Whole frames, but for those that a slip may yet take back. At the end, all. */
static bool write_frames(struct port *port)
{
	size_t held = is_at_end(port) ? 0 : DOUBTED_SIZE + port->out_size % FRAME_SIZE;
	size_t size = port->out_size - MIN(held, port->out_size);

	if (!spool_append(vec_last(&port->capture->files), port->out, size, port->error))
		return false;
	port->out_size -= size;
	memmove(port->out, port->out + size, port->out_size);
	return true;
}

static bool copy_frames(struct port *port, struct ring *ring)
{
	struct capture *capture = port->capture;
	const char *name = capture->files.items[ring->payloads.items[0].file].name;

	if (!add_spool(capture, CONTENT_TRACE, port->error))
		return false;
	vec_last(&capture->files)->name = name;
	align(port);
	for (;;) {
		drop_syncs(port);
		if (!write_frames(port))
			return false;
		if (is_at_end(port))
			break;
		if (!read_piece(port))
			return false;
	}
	ring->payloads.count = 1;
	ring->payloads.items[0].file = (uint32_t)capture->files.count - 1;
	ring->payloads.items[0].size = ring->records.items[0].size =
		vec_last(&capture->files)->size;
	return true;
}

bool keep_only_frames(struct capture *capture, struct ring *ring, enum port_wrapping wrapping,
		      struct auxflow_error *error)
{
	struct port *port = calloc(1, sizeof *port);

	if (!port)
		return fail_memory(error);
	port->capture = capture;
	port->ring = ring;
	port->wrapping = wrapping;
	port->error = error;

	bool ok = read_piece(port) &&
		  ((wrapping == PORT_PLAIN && !begins_like_port(port)) || copy_frames(port, ring));

	free(port);
	return ok;
}
