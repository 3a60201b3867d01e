/*
 * Counts the edges in one buffer of Intel PT after another, as a fuzzer does after each run:
 * feed_buffers CODE ADDRESS TRACE...   CODE holds the bytes that ran at ADDRESS.
 */
#include <auxflow.h>
#include <err.h>
#include <inttypes.h>
#include <stdlib.h>

static struct auxflow_error error;

static bool find_code(void *context, uint64_t address, struct auxflow_code_range *range)
{
	*range = *(const struct auxflow_code_range *)context;
	return address - range->address < range->size;
}

static FILE *open_file(const char *path)
{
	FILE *file = fopen(path, "rb");

	if (!file)
		err(1, "%s", path);
	return file;
}

static void print_edges(struct auxflow_feed *feed, const char *path)
{
	FILE *file = open_file(path);
	char piece[4096];

	for (size_t size; (size = fread(piece, 1, sizeof piece, file));)
		if (!auxflow_feed_bytes(feed, piece, size, &error))
			errx(1, "%s", error.message);
	if (ferror(file) || fclose(file))
		err(1, "%s", path);

	const struct auxflow_counts *counts = auxflow_feed_end(feed, &error);

	if (!counts)
		errx(1, "%s", error.message);
	printf("%s: %" PRIu64 " instructions, %" PRIu64 " gaps\n", path, counts->instructions,
	       counts->gap_count);
	for (size_t i = 0; i < counts->edge_count; i++)
		printf("  %" PRIx64 " -> %" PRIx64 ": %" PRIu64 "\n", counts->edges[i].from,
		       counts->edges[i].to, counts->edges[i].count);
}

int main(int argc, char **argv)
{
	static char bytes[64 << 20];

	if (argc < 4)
		errx(2, "usage: feed_buffers CODE ADDRESS TRACE...");

	FILE *file = open_file(argv[1]);
	struct auxflow_code_range program = { strtoull(argv[2], NULL, 0), bytes,
					      fread(bytes, 1, sizeof bytes, file) };
	struct auxflow_input input = { .size = sizeof input, .raw = AUXFLOW_RAW_PT };
	struct auxflow_feed_options options = { .size = sizeof options,
						.find_code = find_code,
						.context = &program };
	struct auxflow_code *code = auxflow_code_create(NULL, 0, &error);
	struct auxflow_feed *feed =
		code ? auxflow_feed_create(&input, &options, code, &error) : NULL;

	fclose(file);
	if (!feed)
		errx(1, "%s", error.message);
	for (int i = 3; i < argc; i++)
		print_edges(feed, argv[i]);
	auxflow_feed_destroy(feed);
	auxflow_code_release(code);
	return 0;
}
