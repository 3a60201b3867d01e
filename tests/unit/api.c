/* The public calls, on the sample captures. */
#include "auxflow.h"
#include "tests/unit/unit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The counts are those of the .json file beside each. */
static const struct sample {
	const char *path;
	uint64_t instructions;
} pt = { "testdata/pt.data", 512496 }, etr = { "testdata/etr.data", 582880 };

static const struct auxflow_options defaults = { .size = sizeof defaults, .jobs = 3 };
static struct auxflow_error error;

static struct auxflow_capture *open_sample(const struct sample *sample)
{
	const char *symfs = "testdata/symfs";
	struct auxflow_code *code = auxflow_code_create(&symfs, 1, &error);
	struct auxflow_capture *capture = auxflow_open(sample->path, code, &error);

	auxflow_code_release(code); /* the capture keeps it */
	assert_non_null(capture);
	return capture;
}

static uint64_t instructions_of(struct auxflow_summary *summary)
{
	assert_non_null(summary);

	uint64_t instructions = summary->instructions;

	auxflow_summary_free(summary);
	return instructions;
}

/* Callbacks run in other threads, where cmocka cannot assert. */
struct seen {
	uint64_t instructions, time, steps_back, breaks, calls;
	uint64_t next_ip[4]; /* by the low bits of the thread id */
};

static bool take(void *context, const struct auxflow_record *records, size_t count)
{
	struct seen *seen = context;

	for (const struct auxflow_record *record = records; record < records + count; record++) {
		uint64_t *next_ip = &seen->next_ip[record->tid & 3];

		seen->steps_back += record->time < seen->time;
		seen->time = record->time;
		if (record->kind >= AUXFLOW_KIND_GAP)
			continue;
		seen->instructions += record->instructions;
		seen->breaks += record->instructions && *next_ip && *next_ip != record->ip;
		*next_ip = record->to;
	}
	return true;
}

static void records_follow_each_other(void **state)
{
	const struct sample *sample = *state;
	struct auxflow_capture *capture = open_sample(sample);
	struct seen seen = { 0 };

	assert_int_equal(instructions_of(auxflow_read(capture, &defaults, take, &seen, &error)),
			 sample->instructions);
	assert_int_equal(seen.instructions, sample->instructions);
	assert_int_equal(seen.steps_back, 0);
	assert_int_equal(seen.breaks, 0);
	auxflow_close(capture);
}

struct collected {
	struct auxflow_capture *capture;
	FILE *records;
	bool miscounted;
};

static bool collect_records(void *context, const struct auxflow_record *records, size_t count)
{
	FILE *file = ((struct collected *)context)->records;

	for (const struct auxflow_record *it = records; it < records + count; it++)
		fprintf(file, "%" PRIu64 " %d %d %d %" PRIx64 " %" PRIx64 " %u %u %u %u\n",
			it->time, it->cpu, it->pid, it->tid, it->ip, it->to, it->size,
			it->instructions, it->kind, it->last_size);
	return true;
}

static bool collect_spans(void *context, const struct auxflow_span *spans, size_t count)
{
	struct collected *collected = context;
	struct auxflow_record records[AUXFLOW_PATH_RECORDS];

	for (const struct auxflow_span *span = spans; span < spans + count; span++) {
		uint64_t instructions = 0;

		if (span->record.kind != AUXFLOW_KIND_NONE)
			collect_records(collected, &span->record, 1);
		for (size_t i = 0; i < span->path_count; i++) {
			size_t made =
				auxflow_path_records(collected->capture, &span->paths[i], records);

			for (struct auxflow_record *it = records; it < records + made; it++) {
				it->time = span->record.time;
				it->cpu = span->record.cpu;
				it->pid = span->record.pid;
				it->tid = span->record.tid;
				instructions += it->instructions;
			}
			collect_records(collected, records, made);
		}
		collected->miscounted |= instructions != span->instructions;
	}
	return true;
}

static void spans_expand_to_the_records(void **state)
{
	struct auxflow_capture *capture = open_sample(*state);

	for (uint64_t last = 0; last <= 100; last += 100) {
		struct auxflow_options options = defaults;
		char *texts[2];
		size_t sizes[2];
		struct collected plain = { capture, open_memstream(&texts[0], &sizes[0]), false };
		struct collected spans = { capture, open_memstream(&texts[1], &sizes[1]), false };

		options.last = last;
		assert_int_equal(instructions_of(auxflow_read(capture, &options, collect_records,
							      &plain, &error)),
				 instructions_of(auxflow_read_spans(
					 capture, &options, collect_spans, &spans, &error)));
		fclose(plain.records);
		fclose(spans.records);
		assert_false(spans.miscounted);
		assert_true(sizes[0] > 0 && !strcmp(texts[0], texts[1]));
		free(texts[0]);
		free(texts[1]);
	}
	auxflow_close(capture);
}

static void functions_add_up_to_the_count(void **state)
{
	const struct sample *sample = *state;
	struct auxflow_capture *capture = open_sample(sample);
	struct auxflow_summary *summary = auxflow_count(capture, &defaults, &error);
	uint64_t in_functions = 0;

	assert_non_null(summary);
	for (size_t i = 0; i < summary->function_count; i++)
		in_functions += summary->functions[i].instructions;
	assert_int_equal(in_functions, sample->instructions);
	assert_int_equal(instructions_of(summary), sample->instructions);
	auxflow_close(capture);
}

static void export_writes_a_line_for_each_instruction(void **state)
{
	const struct sample *sample = *state;
	struct auxflow_capture *capture = open_sample(sample);
	struct auxflow_output output = { .size = sizeof output,
					 .show = AUXFLOW_SHOW_INSTRUCTIONS,
					 .fields = "ip" };
	FILE *file = tmpfile();
	char line[256];
	uint64_t lines = 0;

	assert_non_null(file);
	assert_int_equal(
		instructions_of(auxflow_export(capture, &defaults, &output, fileno(file), &error)),
		sample->instructions);
	assert_int_equal(fseek(file, 0, SEEK_SET), 0);
	while (fgets(line, sizeof line, file))
		lines += *line != '#';
	assert_int_equal(lines, sample->instructions);
	fclose(file);
	auxflow_close(capture);
}

static bool refuse(void *context, const struct auxflow_record *records, size_t count)
{
	(void)records, (void)count;
	((struct seen *)context)->calls++;
	return false;
}

static void failures_leave_the_capture_usable(void **state)
{
	struct auxflow_capture *capture = open_sample(&pt);
	struct auxflow_output output = { .size = sizeof output, .fields = "ip,nothing" };
	struct seen seen = { 0 };

	(void)state;
	assert_null(auxflow_read(capture, &defaults, refuse, &seen, &error));
	assert_int_equal(error.status, AUXFLOW_ERROR_STOPPED);
	assert_int_equal(seen.calls, 1);
	assert_null(auxflow_export(capture, &defaults, &output, -1, &error));
	assert_int_equal(error.status, AUXFLOW_ERROR_OPTION);
	assert_non_null(strstr(error.message, "'nothing'"));
	output.fields = NULL;
	assert_null(auxflow_export(capture, &defaults, &output, -1, &error));
	assert_int_equal(error.status, AUXFLOW_ERROR_WRITE);
	assert_int_equal(instructions_of(auxflow_count(capture, &defaults, &error)),
			 pt.instructions);
	auxflow_close(capture);
}

/* ---- Programs that were built with another header ---- */

static bool count_with(const void *options)
{
	struct auxflow_capture *capture = open_sample(&pt);
	struct auxflow_summary *summary = auxflow_count(capture, options, &error);

	auxflow_close(capture);
	return summary && instructions_of(summary) == pt.instructions;
}

static bool check_output(const void *output)
{
	return auxflow_output_check(output, &error);
}

static bool check_script(const void *script)
{
	return auxflow_script_check(script, &error);
}

static bool open_with(const void *input)
{
	struct auxflow_code *code = auxflow_code_create(NULL, 0, &error);
	struct auxflow_capture *capture = auxflow_open_input(pt.path, input, code, &error);
	bool opened = capture;

	auxflow_close(capture);
	auxflow_code_release(code);
	return opened;
}

static struct auxflow_feed *feed_of_pt(const struct auxflow_feed_options *options)
{
	struct auxflow_input input = { .size = sizeof input, .raw = AUXFLOW_RAW_PT };
	struct auxflow_code *code = auxflow_code_create(NULL, 0, &error);
	struct auxflow_feed *feed = auxflow_feed_create(&input, options, code, &error);

	auxflow_code_release(code); /* the feed keeps it */
	return feed;
}

static bool feed_with(const void *options)
{
	struct auxflow_feed *feed = feed_of_pt(options);
	bool ended = feed && auxflow_feed_end(feed, &error);

	auxflow_feed_destroy(feed);
	return ended;
}

static void structs_may_be_shorter_or_longer(void **state)
{
	static const struct {
		bool (*takes)(const void *theirs);
		size_t size;
	} calls[] = { { count_with, sizeof(struct auxflow_options) },
		      { check_output, sizeof(struct auxflow_output) },
		      { check_script, sizeof(struct auxflow_script) },
		      { open_with, sizeof(struct auxflow_input) },
		      { feed_with, sizeof(struct auxflow_feed_options) } };
	size_t theirs[64];

	(void)state;
	for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
		const size_t wrong_sizes[] = { 0, 12, SIZE_MAX - 7 };

		/* What lies past a short struct would be refused, or crash, if it were read. */
		for (size_t size = sizeof size; size <= calls[i].size + 16; size += sizeof size) {
			memset(memset(theirs, 0x55, sizeof theirs), 0, size);
			theirs[0] = size;
			assert_true(calls[i].takes(theirs));
		}
		theirs[calls[i].size / sizeof *theirs + 1] = 1;
		assert_false(calls[i].takes(theirs));
		assert_non_null(strstr(error.message, "newer libauxflow"));
		for (size_t j = 0; j < 3; j++) {
			theirs[0] = wrong_sizes[j];
			assert_false(calls[i].takes(theirs));
			assert_non_null(strstr(error.message, "`size`"));
		}
	}
}

static void a_short_struct_keeps_its_fields(void **state)
{
	struct auxflow_options options = { .size = offsetof(struct auxflow_options, tids),
					   .engine = AUXFLOW_ENGINE_LIBRARY + 1 };
	struct auxflow_output output = { .size = offsetof(struct auxflow_output, fields),
					 .show = AUXFLOW_SHOW_CALLS + 1 };

	(void)state;
	assert_false(count_with(&options));
	assert_non_null(strstr(error.message, "does not know that engine"));
	assert_false(check_output(&output));
	assert_int_equal(error.status, AUXFLOW_ERROR_OPTION);
}

static void a_stopped_feed_stays_so(void **state)
{
	struct seen seen = { 0 };
	struct auxflow_feed_options options = { sizeof options, NULL, refuse, &seen };
	struct auxflow_feed *feed = feed_of_pt(&options);

	(void)state;
	assert_true(auxflow_feed_bytes(feed, "no trace", 8, &error));
	assert_null(auxflow_feed_end(feed, &error));
	error.status = AUXFLOW_OK;
	assert_false(auxflow_feed_bytes(feed, "no trace", 8, &error));
	assert_null(auxflow_feed_end(feed, &error));
	assert_int_equal(error.status, AUXFLOW_ERROR_STOPPED);
	assert_int_equal(seen.calls, 1);
	auxflow_feed_destroy(feed);
}

#define ON(sample, test) cmocka_unit_test_prestate(test, (void *)&(sample))

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON(pt, records_follow_each_other),
		ON(etr, records_follow_each_other),
		ON(pt, spans_expand_to_the_records),
		ON(etr, spans_expand_to_the_records),
		ON(pt, functions_add_up_to_the_count),
		ON(etr, functions_add_up_to_the_count),
		ON(pt, export_writes_a_line_for_each_instruction),
		ON(etr, export_writes_a_line_for_each_instruction),
		cmocka_unit_test(failures_leave_the_capture_usable),
		cmocka_unit_test(structs_may_be_shorter_or_longer),
		cmocka_unit_test(a_short_struct_keeps_its_fields),
		cmocka_unit_test(a_stopped_feed_stays_so),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
