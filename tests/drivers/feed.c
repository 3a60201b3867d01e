/*
 * Drives a feed for tests/test_feed.py: driver-feed pt|etr|trbe records|edges|quiet SEED, with a
 * command on each line of standard input. Numbers are hex. A SEED other than 0 cuts the bytes.
 *
 *	image PATH ADDRESS | id ID | configr VALUE | cpu FAMILY MODEL    before the first of the
 *rest code PATH OFFSET SIZE ADDRESS PIECE    for the callback, which gives aligned pieces of it
 *	bytes PATH OFFSET SIZE TIMES | aux FLAGS | changes ADDRESS SIZE | end
 *	whole PATH                             the same file as a bare capture
 *	memory                                 what is allocated, and what the code holds
 */
#include "auxflow.h"
#include "decoder/base/compiler.h"

#include <err.h>
#include <inttypes.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* Sanitizers have their own heap. */
__attribute__((weak)) size_t __sanitizer_get_current_allocated_bytes(void);

enum {
	MOST = 16
};

static struct auxflow_error error;
static struct auxflow_image images[MOST];
static int32_t ids[MOST];
static struct auxflow_input input = { .size = sizeof input,
				      .images = images,
				      .trace_ids.ids = ids };
static struct auxflow_code_range ranges[MOST];
static uint64_t piece_sizes[MOST];
static size_t range_count;
static unsigned seed;
static bool is_quiet;

static void check(bool succeeded)
{
	if (succeeded)
		return;
	warnx("%s", error.message);
	fflush(stdout);
	_Exit(1);
}

static char *word(void)
{
	char *next = strtok(NULL, " \n");

	if (!next)
		errx(2, "a command is too short");
	return next;
}

static uint64_t number(void)
{
	return strtoull(word(), NULL, 16);
}

static uint8_t *read_part(size_t *size)
{
	FILE *file = fopen(word(), "rb");
	long offset = (long)number();
	uint8_t *bytes = malloc((*size = number()) + 1);

	if (!file || !bytes || fseek(file, offset, SEEK_SET) ||
	    fread(bytes, 1, *size, file) != *size)
		err(2, "cannot read a file");
	fclose(file);
	return bytes;
}

static bool find_code(void *context, uint64_t address, struct auxflow_code_range *range)
{
	(void)context;
	for (size_t i = range_count; i--;) {
		uint64_t offset = address - ranges[i].address;

		if (offset >= ranges[i].size)
			continue;
		offset -= offset % piece_sizes[i];
		*range =
			(struct auxflow_code_range){ ranges[i].address + offset,
						     (const uint8_t *)ranges[i].bytes + offset,
						     MIN(ranges[i].size - offset, piece_sizes[i]) };
		return true;
	}
	return false;
}

static const char *kind_name(enum auxflow_kind kind)
{
	return kind ? auxflow_kind_name(kind) : "none";
}

static bool print_records(void *context, const struct auxflow_record *records, size_t count)
{
	(void)context;
	for (const struct auxflow_record *at = records; !is_quiet && at < records + count; at++)
		if (at->kind == AUXFLOW_KIND_GAP)
			printf("gap %d %s %" PRIx64 "\n", at->cpu,
			       auxflow_cause_name(at->gap.cause), at->gap.file_offset);
		else
			printf("run %d %s %" PRIx64 " %x %" PRIx64 " %x %" PRIx64 "\n", at->cpu,
			       kind_name(at->kind), at->ip, at->instructions, at->to, at->tid,
			       at->time);
	return true;
}

static void feed_in_pieces(struct auxflow_feed *feed, const uint8_t *bytes, size_t size)
{
	for (size_t part; size; bytes += part, size -= part) {
		part = seed ? (size_t)rand_r(&seed) % (2U << rand_r(&seed) % 15) : size;
		part = MIN(part, size);

		/* In a block of its own, so that a sanitizer sees any read past it or after it. */
		uint8_t *copy = malloc(part + !part);

		check(copy && auxflow_feed_bytes(feed, memcpy(copy, bytes, part), part, &error));
		free(copy);
	}
}

static void end_buffer(struct auxflow_feed *feed)
{
	const struct auxflow_counts *counts = auxflow_feed_end(feed, &error);

	check(counts);
	for (size_t i = 0; i < counts->edge_count; i++)
		printf("edge %s %" PRIx64 " %" PRIx64 " %" PRIx64 "\n",
		       kind_name(counts->edges[i].kind), counts->edges[i].from, counts->edges[i].to,
		       counts->edges[i].count);
	printf("end %" PRIx64 " %" PRIx64, counts->instructions, counts->gap_count);
	for (unsigned i = 0; i < AUXFLOW_CAUSE_COUNT; i++)
		if (counts->gaps[i])
			printf(" %s %" PRIx64, auxflow_cause_name(i), counts->gaps[i]);
	printf("\n");
}

static void read_whole(const char *path, struct auxflow_code *code)
{
	struct auxflow_capture *capture = auxflow_open_input(path, &input, code, &error);

	check(capture);

	struct auxflow_summary *summary = auxflow_read(capture, NULL, print_records, NULL, &error);

	check(summary);
	printf("end %" PRIx64 " 0\n", summary->instructions);
	auxflow_summary_free(summary);
	auxflow_close(capture);
}

static bool take_setting(const char *command)
{
	if (!strcmp(command, "image")) {
		images[input.image_count].path = strdup(word());
		images[input.image_count++].address = number();
	} else if (!strcmp(command, "id")) {
		ids[input.trace_ids.count++] = (int32_t)number();
	} else if (!strcmp(command, "configr")) {
		input.etm.configr = (uint32_t)number();
	} else if (!strcmp(command, "cpu")) {
		input.cpu.family = (uint16_t)number();
		input.cpu.model = (uint8_t)number();
	} else if (!strcmp(command, "code")) {
		ranges[range_count].bytes = read_part(&ranges[range_count].size);
		ranges[range_count].address = number();
		piece_sizes[range_count++] = number();
	} else {
		return false;
	}
	return true;
}

static size_t allocated_bytes(void)
{
	return __sanitizer_get_current_allocated_bytes ? __sanitizer_get_current_allocated_bytes()
						       : mallinfo2().uordblks + mallinfo2().hblkhd;
}

static void obey(const char *command, struct auxflow_feed *feed, struct auxflow_code *code)
{
	if (!strcmp(command, "bytes")) {
		size_t size;
		uint8_t *bytes = read_part(&size);

		for (uint64_t times = number(); times--;)
			feed_in_pieces(feed, bytes, size);
		free(bytes);
	} else if (!strcmp(command, "aux")) {
		check(auxflow_feed_aux(feed, number(), &error));
	} else if (!strcmp(command, "changes")) {
		uint64_t address = number();

		check(auxflow_feed_code_changes(feed, address, number(), &error));
	} else if (!strcmp(command, "end")) {
		end_buffer(feed);
	} else if (!strcmp(command, "whole")) {
		read_whole(word(), code);
	} else if (!strcmp(command, "memory")) {
		printf("memory %zx %zx\n", allocated_bytes(), auxflow_code_memory(code));
	} else {
		errx(2, "no such command: %s", command);
	}
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "see the top of %s", __FILE__);

	struct auxflow_feed_options options = { .size = sizeof options, .find_code = find_code };
	struct auxflow_code *code = auxflow_code_create(NULL, 0, &error);
	struct auxflow_feed *feed = NULL;
	char line[8192];

	input.raw = *argv[1] == 'p'   ? AUXFLOW_RAW_PT
		    : *argv[1] == 'e' ? AUXFLOW_RAW_ETR
				      : AUXFLOW_RAW_TRBE;
	options.records = *argv[2] == 'e' ? NULL : print_records;
	is_quiet = *argv[2] == 'q';
	seed = (unsigned)strtoul(argv[3], NULL, 10);
	check(code);
	while (fgets(line, sizeof line, stdin)) {
		const char *command = strtok(line, " \n");

		if (!command || take_setting(command))
			continue;
		check(feed || (feed = auxflow_feed_create(&input, &options, code, &error)));
		obey(command, feed, code);
	}
	auxflow_feed_destroy(feed);
	auxflow_code_release(code);
	return 0;
}
