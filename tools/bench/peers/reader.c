/* Counts the instructions of a capture from the C API's ordered batches, on one thread. */
#include <err.h>
#include <inttypes.h>
#include <string.h>

#include "auxflow.h"

static bool add_records(void *context, const struct auxflow_record *records, size_t count)
{
	uint64_t instructions = 0;

	for (size_t i = 0; i < count; i++)
		instructions += records[i].instructions;
	*(uint64_t *)context += instructions;
	return true;
}

/* It reads each path, as a program would that looks them up in a table. */
static bool add_spans(void *context, const struct auxflow_span *spans, size_t count)
{
	uint64_t digest = 0;

	for (const struct auxflow_span *span = spans; span < spans + count; span++) {
		*(uint64_t *)context += span->instructions;
		for (size_t i = 0; i < span->path_count; i++)
			digest += span->paths[i].opaque[0] ^ span->paths[i].opaque[1] ^
				  span->paths[i].opaque[2];
	}
	__asm__ volatile("" : : "r"(digest));
	return true;
}

int main(int argc, char **argv)
{
	const struct auxflow_options options = { .size = sizeof options, .jobs = 1 };
	struct auxflow_error error;
	uint64_t instructions = 0;

	if (argc != 4 || (strcmp(argv[3], "records") != 0 && strcmp(argv[3], "spans") != 0))
		errx(2, "usage: %s CAPTURE SYMFS records|spans", argv[0]);
	struct auxflow_code *code = auxflow_code_create((const char *[]){ argv[2] }, 1, &error);
	struct auxflow_capture *capture = code ? auxflow_open(argv[1], code, &error) : NULL;
	struct auxflow_summary *summary =
		!capture ? NULL
		: *argv[3] == 's'
			? auxflow_read_spans(capture, &options, add_spans, &instructions, &error)
			: auxflow_read(capture, &options, add_records, &instructions, &error);

	if (!summary)
		errx(1, "%s", error.message);
	printf("%" PRIu64 "\n", instructions);
	auxflow_summary_free(summary);
	auxflow_close(capture);
	auxflow_code_release(code);
	return 0;
}
