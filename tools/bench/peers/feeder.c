/*
 * Feeds a recording of one thread as a fuzzer would: each AUX record that begins with a sync point
 * begins a buffer, whose edges go into a bitmap. Prints the instructions, and a rate on stderr.
 */
#include <err.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "auxflow.h"
#include "recording.h"

enum {
	FIRST_SOURCE_CONFIGR = 6 /* a word of CoreSight's AUXTRACE_INFO */
};

static struct auxflow_error error;
static uint8_t bitmap[1 << 16];
static uint64_t instructions, buffers, edges;

static void require(bool succeeded)
{
	if (!succeeded)
		errx(1, "%s", error.message);
}

static bool find_code(void *context, uint64_t address, struct auxflow_code_range *range)
{
	const struct process *process = context;

	for (size_t i = 0; i < process->mapping_count; i++) {
		const struct mapping *mapping = &process->mappings[i];
		uint64_t in_file = mapping->file->size - mapping->offset;

		*range = (struct auxflow_code_range){ mapping->start,
						      mapping->file->bytes + mapping->offset,
						      mapping->size < in_file ? mapping->size
									      : in_file };
		if (address - range->address < range->size)
			return true;
	}
	return false;
}

static void end_buffer(struct auxflow_feed *feed)
{
	const struct auxflow_counts *counts = auxflow_feed_end(feed, &error);

	require(counts);
	if (counts->gap_count)
		errx(1, "buffer %" PRIu64 " has a gap", buffers);
	for (const struct auxflow_edge *edge = counts->edges;
	     edge < counts->edges + counts->edge_count; edge++)
		bitmap[(uint16_t)(edge->from >> 1 ^ edge->to)] += (uint8_t)edge->count;
	instructions += counts->instructions;
	edges += counts->edge_count;
	buffers++;
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	const struct recording *recording = read_recording(argc, argv);
	const struct fragment *first = recording->fragments;
	bool is_pt = recording->fragment_count &&
		     memmem(first->bytes, first->size, "\2\202\2\202\2\202\2\202", 8);
	struct auxflow_input input = { .size = sizeof input, .raw = AUXFLOW_RAW_PT };

	if (!recording->fragment_count || recording->per_cpu)
		errx(1, "the recording must have the trace of one thread, in its own ring");
	if (!is_pt) {
		input.raw = first->raw ? AUXFLOW_RAW_TRBE : AUXFLOW_RAW_ETR;
		input.etm.configr = (uint32_t)info_word(recording, FIRST_SOURCE_CONFIGR);
	}

	struct auxflow_feed_options options = { .size = sizeof options,
						.find_code = find_code,
						.context = process_of(first->tid) };
	double start = seconds();
	struct auxflow_code *code = auxflow_code_create(NULL, 0, &error);
	struct auxflow_feed *feed =
		code ? auxflow_feed_create(&input, &options, code, &error) : NULL;

	require(feed);
	for (const struct fragment *at = first; at < first + recording->fragment_count; at++) {
		if (at > first &&
		    (!is_pt || (at->size > 4 && !memcmp(at->bytes, "\2\202\2\202", 4))))
			end_buffer(feed);
		require(auxflow_feed_bytes(feed, at->bytes, at->size, &error));
	}
	end_buffer(feed);

	double each = (seconds() - start) / (double)buffers;

	printf("%" PRIu64 "\n", instructions);
	fprintf(stderr,
		"%" PRIu64 " buffers of %" PRIu64 " instructions and %" PRIu64
		" edges, in %.1f us each\n",
		buffers, instructions / buffers, edges / buffers, each * 1e6);
	auxflow_feed_destroy(feed);
	auxflow_code_release(code);
	return 0;
}
