#include "formats/inspect/packet_dump.h"

#include "formats/base/numbers.h"
#include "formats/inspect/packet_text.h"
#include "formats/read/reader.h"

enum {
	BYTES_IN_LINE = 16,
	BUFFER_BYTES = 16 << 10
};

/* A stream's reading, which in PT goes on from one fragment to the next. */
struct listing {
	bool synced;
	uint64_t overhang; /* of the last packet into the next fragment */
	struct pt_reader pt;
	struct etm_reader etm;
};

/* A fragment, under the payload that it starts in. */
struct entry {
	uintptr_t payload;
	const struct stream *first_stream;
	uint32_t first_block;
	uint64_t file_offset;
};

struct dumper {
	const struct auxflow_capture *capture;
	struct frame_cache *frames;
	struct listing *listings; /* one for each stream */
	VEC(struct entry) entries;
	struct auxflow_error *error;
	FILE *out;
};

static char *put_hex_padded(char *out, uint64_t value, unsigned width)
{
	memset(out, '0', width);
	return put_hex_over(out + width - MIN(hex_digits(value), width), value);
}

static char *put_origin(char *out, const struct stream *stream, uint32_t block, uint64_t offset)
{
	out = put_hex_padded(stpcpy(out, "    0x"), block_file_offset(stream->track, block, offset),
			     8);
	if (!stream->track->has_frames)
		return stpcpy(out, stream->kind == STREAM_PT    ? "  pt  "
				   : stream->kind == STREAM_BTS ? "  bts  "
				   : stream->kind == STREAM_SPE ? "  spe  "
								: "  raw  ");
	if (stream->etm)
		return stpcpy(put_hex_padded(stpcpy(out, "  id 0x"), stream->etm->trace_id, 2),
			      "  ");
	return stpcpy(out, stream->kind == STREAM_BEFORE_FIRST_ID ? "  no id  " : "  other id  ");
}

static char *put_bytes(char *out, const uint8_t *at, size_t count)
{
	for (size_t i = 0; i < MIN(count, BYTES_IN_LINE); i++)
		out = put_hex_padded(stpcpy(out, " "), at[i], 2);
	return out;
}

static const uint8_t *find_sync(const struct window *window)
{
	const uint8_t *end = MIN(window->limit + (size_t)2 * PSB_SIZE, window->end);

	if (window->stream->kind == STREAM_PT)
		return pt_find_psb(window->at, end);
	return window->stream->kind == STREAM_ETM4 ? etm_find_sync(window->at, end) : NULL;
}

/* These two move the window past what they put. Runs of padding take one line. */
static char *put_packet(char *out, struct window *window, struct listing *listing)
{
	const uint8_t *at = window->at;
	bool is_bad, is_padding;
	size_t size;

	if (window->stream->kind == STREAM_PT) {
		struct intel_packet packet = pt_read_packet(&listing->pt, at, window->end);

		out = put_pt_packet(out, &packet);
		is_bad = packet.type <= PT_CUT;
		is_padding = packet.type == PT_PAD;
		size = packet.size;
	} else {
		struct etm_packet packet = etm_read_packet(&listing->etm, at, window->end);

		out = put_etm_packet(out, &packet);
		is_bad = packet.type <= ETM_CUT;
		is_padding = packet.type == ETM_PADDING && *at;
		size = packet.size;
		/* A broken A-sync is one line, up to the byte that breaks it. */
		while (packet.type == ETM_BAD && !at[size - 1] && at + size < window->end)
			size++;
	}
	while (is_padding && at + size < window->limit && at[size] == *at)
		size++;
	if (is_padding && size > 1)
		out = put_unsigned(stpcpy(out, " x"), size);
	/* Most headers of ETMv4 are whole packets, so its listing soon finds back by itself. */
	listing->synced = !is_bad || window->stream->kind == STREAM_ETM4;
	window_skip(window, size);
	return is_bad ? put_bytes(out, at, size) : out;
}

static char *put_line(char *out, struct window *window, struct listing *listing)
{
	const uint8_t *at = window->at, *until = at;
	uint64_t offset;
	uint32_t block = window_locate(window, window_position(window, at), &offset);

	if (!listing->synced) {
		const uint8_t *sync = find_sync(window);

		until = sync && sync < window->limit ? sync : window->limit;
	}
	out = put_origin(out, window->stream, block, offset);
	if (window->stream->kind == STREAM_BTS) {
		out = put_bts_record(out, bts_read_record(at));
		window_skip(window, BTS_RECORD_SIZE);
	} else if (window->stream->kind == STREAM_SPE) {
		struct spe_packet packet = spe_read_packet(at, window->end);

		out = put_spe_packet(out, &packet);
		window_skip(window, packet.size);
	} else if (until == at) {
		out = put_packet(out, window, listing);
	} else if (window->stream->kind <= STREAM_ETM4) {
		out = stpcpy(put_decimal(out, until - at), " bytes before a sync point");
		window_seek(window, until);
	} else {
		out = put_bytes(stpcpy(out, "bytes"), at, (size_t)(until - at));
		window_skip(window, MIN((size_t)(until - at), BYTES_IN_LINE));
	}
	*out++ = '\n';
	return out;
}

/* False at the end of the sequence, or of the fragment. */
static bool advance(struct window *window)
{
	while (window->at >= window->limit && window_advance(window, false))
		continue;
	return window->at < window->limit && window_position(window, window->at) < window->unit_end;
}

static bool list_stream(struct dumper *dumper, const struct stream *stream, uint32_t first,
			uint32_t end)
{
	struct listing *listing = &dumper->listings[stream - dumper->capture->split.streams.items];
	bool restarts = block_fragment(stream->track, first)->starts_sequence;
	char text[BUFFER_BYTES + 2 * LONGEST_PACKET_TEXT];
	struct window window;

	window_init(&window, stream, dumper->frames, first, end);
	do {
		if (restarts)
			*listing = (struct listing){ .etm.setup = stream->etm };
		for (; listing->overhang && advance(&window); listing->overhang--)
			window.at++;
		while (advance(&window) && !ferror(dumper->out)) {
			char *out = text;

			do
				out = put_line(out, &window, listing);
			while (out < text + BUFFER_BYTES && advance(&window));
			fwrite(text, 1, (size_t)(out - text), dumper->out);
		}
		listing->overhang += window_position(&window, window.at) -
				     MIN(window_position(&window, window.at), window.unit_end);
		restarts = window.at == window.end &&
			   window_next_sequence(&window) == SEQUENCE_AT_BARRIER;
		if (restarts && stream_has_flow(stream)) {
			stpcpy(put_origin(text, stream, window.next.block,
					  window.next.from - FRAME_SIZE),
			       "barrier\n");
			fputs(text, dumper->out);
		}
	} while (restarts);

	int cause = window.error;

	window_deinit(&window);
	return !cause || fail_reading_trace(dumper->error, &dumper->capture->recorded, cause);
}

static bool list_fragment(struct dumper *dumper, const struct entry *entry)
{
	const struct stream *last = vec_last(&dumper->capture->split.streams);
	const struct track *track = entry->first_stream->track;
	uint32_t end = entry->first_block + 1;

	while (end < track->blocks.count && track->blocks.items[end].offset)
		end++;
	for (const struct stream *stream = entry->first_stream;
	     stream <= last && stream->track == track; stream++)
		if (!list_stream(dumper, stream, entry->first_block, end))
			return false;
	return true;
}

static bool dump_payload(void *context, const struct ring *ring, const struct payload *payload,
			 FILE *out)
{
	struct dumper *dumper = context;
	size_t end = vec_count_at_most(&dumper->entries, payload, (uintptr_t)payload), first = end;

	(void)ring;
	while (first && dumper->entries.items[first - 1].payload == (uintptr_t)payload)
		first--;
	for (; first < end && !ferror(out); first++)
		if (!list_fragment(dumper, &dumper->entries.items[first]))
			return false;
	return true;
}

DEFINE_ORDER(compare_entries, struct entry, BY(payload) ?: BY(file_offset))

static bool list_entries(struct dumper *dumper)
{
	const struct track *track = NULL;

	vec_foreach (stream, &dumper->capture->split.streams) {
		if (stream->track == track)
			continue;
		track = stream->track;
		for (uint32_t i = 0; i < track->blocks.count; i++) {
			const struct fragment *fragment = block_fragment(track, i);

			if (fragment->size && !track->blocks.items[i].offset &&
			    !vec_push(&dumper->entries,
				      (struct entry){
					      (uintptr_t)track->extents[fragment->extent].payload,
					      stream, i, fragment->file_offset }))
				return false;
		}
	}
	vec_sort(&dumper->entries, compare_entries);
	return true;
}

bool dump_capture(const struct auxflow_capture *capture, FILE *out, struct auxflow_error *error)
{
	struct dumper dumper = { .capture = capture,
				 .frames = frame_cache_create(),
				 .listings = calloc(capture->split.streams.count + 1,
						    sizeof *dumper.listings),
				 .error = error,
				 .out = out };
	bool dumped =
		dumper.frames && dumper.listings && list_entries(&dumper)
			? dump_container(&capture->recorded, dump_payload, &dumper, out, error)
			: fail_memory(error);

	frame_cache_destroy(dumper.frames);
	free(dumper.listings);
	vec_free(&dumper.entries);
	return dumped;
}
