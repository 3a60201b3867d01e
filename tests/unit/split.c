/* From AUX records and payloads to fragments, which each test spells as sizes and causes. */
#include "decoder/split/split.h"

#include "tests/unit/unit.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
	RAW = AUX_FORMAT_RAW << 8,
	PAYLOAD_SIZE = 96
};

/* One thread's ring has @records, up to one with no size and no flags, and one payload. */
static void assert_fragments(enum trace_pmu pmu, const struct aux_record *records,
			     const char *expected)
{
	struct capture capture = { .name = "test", .pmu = pmu };
	struct history history = { .capture = &capture };
	struct ring ring = { .cpu = AUXFLOW_UNKNOWN, .tid = 7 };
	struct split split = { 0 };
	struct auxflow_error error;
	char trace[PAYLOAD_SIZE], text[256] = "", *end = text;
	int fd = memfd_create("trace", 0);

	assert_int_equal(write(fd, memset(trace, 1, sizeof trace), sizeof trace), sizeof trace);
	for (; records->size || records->flags; records++)
		assert_true(vec_push(&ring.records, *records));
	assert_true(vec_push(&ring.payloads, (struct payload){ .size = sizeof trace }) &&
		    vec_push(&capture.rings, ring) &&
		    vec_push(&capture.files, (struct trace_file){ .fd = fd }));
	assert_true(split_init(&split, &capture, &history, &error));
	assert_int_equal(split.tracks.count, 1);
	vec_foreach (fragment, &split.tracks.items->fragments) {
		const char *edge = fragment->starts_sequence ? " |" : " ";

		if (fragment->is_loss)
			end += sprintf(end, "%s%s", edge, auxflow_cause_name(fragment->cause));
		else if (fragment->size)
			end += sprintf(end, "%s%u", edge, (unsigned)fragment->size);
	}
	split_deinit(&split);
	capture_deinit(&capture);
	assert_string_equal(text + 1, expected);
}

#define RECORDS(...) ((const struct aux_record[]){ __VA_ARGS__, { 0 } })
#define AUX(at, bytes, set)                                     \
	{                                                       \
		.offset = (at), .size = (bytes), .flags = (set) \
	}

static void only_some_drivers_continue_across_records(void **state)
{
	(void)state;
	assert_fragments(PMU_INTEL_PT, RECORDS(AUX(0, 32, 0), AUX(32, 64, 0)), "|32 64");
	assert_fragments(PMU_CORESIGHT, RECORDS(AUX(0, 32, RAW), AUX(32, 64, RAW)), "|32 |64");
}

static void each_driver_has_its_side_for_a_flag(void **state)
{
	(void)state;
	assert_fragments(PMU_INTEL_PT, RECORDS(AUX(0, 32, AUX_TRUNCATED), AUX(32, 64, 0)),
			 "|32 |truncated |64");
	assert_fragments(PMU_INTEL_PT, RECORDS(AUX(0, 32, 0), AUX(32, 64, AUX_PARTIAL)),
			 "|32 partial 64");
	assert_fragments(PMU_CORESIGHT, RECORDS(AUX(0, 32, 0), AUX(32, 64, AUX_TRUNCATED)),
			 "|32 |truncated |64 |truncated");
	assert_fragments(PMU_CORESIGHT, RECORDS(AUX(0, 96, RAW | AUX_COLLISION)), "|96 |collision");
	assert_fragments(PMU_ARM_SPE, RECORDS(AUX(0, 96, AUX_COLLISION)), "|96");
}

static void an_unexpected_flag_spoils_both_ends(void **state)
{
	(void)state;
	assert_fragments(PMU_INTEL_PT, RECORDS(AUX(0, 96, AUX_COLLISION)),
			 "|collision |96 |collision");
}

static void a_record_without_bytes_has_one_loss(void **state)
{
	(void)state;
	assert_fragments(PMU_CORESIGHT, RECORDS(AUX(0, 96, 0), AUX(96, 0, AUX_TRUNCATED)),
			 "|96 |truncated");
}

static void records_and_payloads_must_match(void **state)
{
	(void)state;
	assert_fragments(PMU_INTEL_PT, RECORDS(AUX(0, 100, 0), AUX(100, 50, 0)), "|96 |no_payload");
	assert_fragments(PMU_INTEL_PT, RECORDS(AUX(0, 32, 0), AUX(64, 32, 0)),
			 "|32 32 |lost_records |32");
	assert_fragments(PMU_CORESIGHT, RECORDS(AUX(0, 40, 0), AUX(40, 56, 0)),
			 "|40 |cut_short |56 |cut_short");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_some_drivers_continue_across_records),
		cmocka_unit_test(each_driver_has_its_side_for_a_flag),
		cmocka_unit_test(an_unexpected_flag_spoils_both_ends),
		cmocka_unit_test(a_record_without_bytes_has_one_loss),
		cmocka_unit_test(records_and_payloads_must_match),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
