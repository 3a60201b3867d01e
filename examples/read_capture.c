/* Opens a capture and goes through its flow:  read_capture perf.data [SYMFS] */
#include <auxflow.h>
#include <inttypes.h>

static bool count_calls(void *context, const struct auxflow_record *records, size_t count)
{
	uint64_t *calls = context;

	for (size_t i = 0; i < count; i++) {
		*calls += records[i].kind == AUXFLOW_KIND_CALL;
		if (records[i].kind == AUXFLOW_KIND_GAP)
			printf("gap: %s\n", auxflow_cause_meaning(records[i].gap.cause));
	}
	return true;
}

int main(int argc, char **argv)
{
	struct auxflow_error error;
	uint64_t calls = 0;

	if (argc < 2) {
		fputs("usage: read_capture CAPTURE [SYMFS...]\n", stderr);
		return 2;
	}

	const char *const *symfs = (const char *const *)argv + 2;
	struct auxflow_code *code = auxflow_code_create(symfs, (size_t)argc - 2, &error);
	struct auxflow_capture *capture = code ? auxflow_open(argv[1], code, &error) : NULL;
	struct auxflow_summary *summary =
		capture ? auxflow_read(capture, NULL, count_calls, &calls, &error) : NULL;
	int status = summary ? 0 : 1;

	if (summary) {
		for (size_t i = 0; i < summary->thread_count; i++) {
			auxflow_escape(summary->threads[i].comm, AUXFLOW_TEXT, stdout);
			printf(": %" PRIu64 " instructions\n", summary->threads[i].instructions);
		}
		printf("%" PRIu64 " calls\n", calls);
	} else {
		fprintf(stderr, "%s\n", error.message);
	}
	auxflow_summary_free(summary);
	auxflow_close(capture);
	auxflow_code_release(code);
	return status;
}
