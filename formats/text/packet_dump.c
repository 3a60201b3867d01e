#include "formats/text/packet_dump.h"

#include "formats/reader.h"
#include "formats/text/packet_text.h"

#include <inttypes.h>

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

static void begin_line(const struct window *window, FILE *out)
{
	const struct stream *stream = window->stream;
	uint64_t offset;
	uint32_t block = window_locate(window, window_position(window, window->at), &offset);

	fprintf(out, "    0x%08" PRIx64 "  ", block_file_offset(stream->track, block, offset));
	if (!stream->track->has_frames)
		fputs(stream->kind == STREAM_PT    ? "pt  "
		      : stream->kind == STREAM_BTS ? "bts  "
		      : stream->kind == STREAM_SPE ? "spe  "
						   : "raw  ",
		      out);
	else if (stream->etm)
		fprintf(out, "id 0x%02x  ", stream->etm->trace_id);
	else
		fputs(stream->kind == STREAM_BEFORE_FIRST_ID ? "no id  " : "other id  ", out);
}

static size_t print_bytes(const uint8_t *at, const uint8_t *end, FILE *out)
{
	size_t count = MIN((size_t)(end - at), 16);

	for (size_t i = 0; i < count; i++)
		fprintf(out, " %02x", at[i]);
	return count;
}

static const uint8_t *find_sync(const struct window *window)
{
	const uint8_t *end = MIN(window->limit + (size_t)2 * PSB_SIZE, window->end);

	if (window->stream->kind == STREAM_PT)
		return pt_find_psb(window->at, end);
	return window->stream->kind == STREAM_ETM4 ? etm_find_sync(window->at, end) : NULL;
}

/* Runs of padding take one line. Returns the size of what was printed. */
static size_t print_packet(const struct window *window, struct listing *listing, FILE *out)
{
	const uint8_t *at = window->at;
	bool is_bad, is_padding;
	size_t size;

	if (window->stream->kind == STREAM_PT) {
		struct intel_packet packet = pt_read_packet(&listing->pt, at, window->end);

		print_pt_packet(&packet, out);
		is_bad = packet.type <= PT_CUT;
		is_padding = packet.type == PT_PAD;
		size = packet.size;
	} else {
		struct etm_packet packet = etm_read_packet(&listing->etm, at, window->end);

		print_etm_packet(&packet, out);
		is_bad = packet.type <= ETM_CUT;
		is_padding = packet.type == ETM_PADDING && *at;
		size = packet.size;
	}
	while (is_padding && at + size < window->limit && at[size] == *at)
		size++;
	if (is_padding && size > 1)
		fprintf(out, " x%zu", size);
	if (is_bad)
		print_bytes(at, at + size, out);
	listing->synced = !is_bad;
	return size;
}

static void list_some(struct window *window, struct listing *listing, FILE *out)
{
	const uint8_t *until = window->at;

	if (!listing->synced) {
		const uint8_t *sync = find_sync(window);

		until = sync && sync < window->limit ? sync : window->limit;
	}
	begin_line(window, out);
	if (window->stream->kind == STREAM_BTS) {
		window->at += print_bts_record(window->at, out);
	} else if (window->stream->kind == STREAM_SPE) {
		window->at += print_spe_packet(window->at, window->end, out);
	} else if (until == window->at) {
		window->at += print_packet(window, listing, out);
	} else if (window->stream->kind <= STREAM_ETM4) {
		fprintf(out, "%td bytes before a sync point", until - window->at);
		window->at = until;
	} else {
		fputs("bytes", out);
		window->at += print_bytes(window->at, until, out);
	}
	fputc('\n', out);
}

/* False at the end of the run, or of the fragment. */
static bool advance(struct window *window)
{
	while (window->at >= window->limit && window_advance(window, false))
		continue;
	return window->at < window->limit && window_position(window, window->at) < window->unit_end;
}

static bool list_stream(struct dumper *dumper, const struct stream *stream, uint32_t first,
			uint32_t end)
{
	struct listing *listing = &dumper->listings[stream - dumper->capture->layout.streams.items];
	bool restarts = block_fragment(stream->track, first)->starts_run;
	struct window window;

	window_init(&window, stream, dumper->frames, first, end);
	do {
		if (restarts)
			*listing = (struct listing){ .etm.setup = stream->etm };
		for (; listing->overhang && advance(&window); listing->overhang--)
			window.at++;
		while (advance(&window) && !ferror(dumper->out))
			list_some(&window, listing, dumper->out);
		listing->overhang += window_position(&window, window.at) -
				     MIN(window_position(&window, window.at), window.unit_end);
		restarts = window.at == window.end && window_next_run(&window) == RUN_AT_BARRIER;
		if (restarts && stream_has_flow(stream))
			fprintf(dumper->out, "    0x%08" PRIx64 "  id 0x%02x  barrier\n",
				block_file_offset(stream->track, window.next.block,
						  window.next.from - FRAME_SIZE),
				stream->etm->trace_id);
	} while (restarts);

	int cause = window.error;

	window_deinit(&window);
	return !cause || fail_reading_trace(dumper->error, &dumper->capture->recorded, cause);
}

static bool list_fragment(struct dumper *dumper, const struct entry *entry)
{
	const struct stream *last = vec_last(&dumper->capture->layout.streams);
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

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return a->payload != b->payload ? COMPARE(a->payload, b->payload)
					: COMPARE(a->file_offset, b->file_offset);
}

static bool list_entries(struct dumper *dumper)
{
	const struct track *track = NULL;

	vec_foreach (stream, &dumper->capture->layout.streams) {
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
				 .listings = calloc(capture->layout.streams.count + 1,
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
