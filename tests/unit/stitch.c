/* Gaps and time across the edges of units. */
#include "decoder/flow/stitch.h"

#include "tests/unit/unit.h"

static const struct history no_history;

static struct gap gap_at(uint64_t time, enum auxflow_cause cause, enum gap_origin origin)
{
	return (struct gap){ .cause = cause, .origin = origin, .start = { time, time } };
}

/* A unit with flow at @time unless that is UINT64_MAX, and the gaps that are not NULL. */
static uint64_t add_unit(struct stitcher *stitcher, const struct gap *leading, uint64_t time,
			 const struct gap *trailing, struct batch *gaps)
{
	struct span span = { .at = { time, time }, .instructions = 1 };
	struct batch batch = { .spans = { .items = &span, .count = time != UINT64_MAX },
			       .has_flow = time != UINT64_MAX,
			       .has_leading_gap = leading,
			       .has_trailing_gap = trailing };

	if (batch.has_flow)
		batch.first = batch.last = span.at;
	if (leading)
		batch.leading_gap = *leading;
	if (trailing)
		batch.trailing_gap = *trailing;
	assert_true(stitch(stitcher, &batch, gaps));
	return span.at.time;
}

static void assert_gap(const struct batch *gaps, size_t index, enum auxflow_cause cause,
		       uint64_t start, uint64_t end)
{
	assert_in_range(index, 0, gaps->gaps.count - 1);
	assert_int_equal(gaps->gaps.items[index].cause, cause);
	assert_int_equal(gaps->gaps.items[index].start.time, start);
	assert_int_equal(gaps->gaps.items[index].end_time, end);
}

static void a_hole_across_units_is_one_gap(void **state)
{
	struct stitcher stitcher = { .gaps.history = &no_history };
	struct gap first = gap_at(20, AUXFLOW_CAUSE_MISSING_CODE, GAP_DECODED), later = first;
	struct batch gaps = { 0 };

	(void)state;
	later.start = (struct instant){ 30, 30 };
	add_unit(&stitcher, NULL, 10, &first, &gaps);
	add_unit(&stitcher, NULL, UINT64_MAX, &later, &gaps);
	assert_int_equal(gaps.gaps.count, 0);
	add_unit(&stitcher, &later, 50, NULL, &gaps);
	assert_int_equal(gaps.gaps.count, 1);
	assert_gap(&gaps, 0, AUXFLOW_CAUSE_MISSING_CODE, 20, 50);
	batch_deinit(&gaps);
}

static void a_recorded_loss_explains_an_implied_one_but_no_other(void **state)
{
	struct stitcher stitcher = { .gaps.history = &no_history };
	struct gap implied = gap_at(20, AUXFLOW_CAUSE_CUT_SHORT, GAP_IMPLIED);
	struct gap recorded = gap_at(30, AUXFLOW_CAUSE_TRUNCATED, GAP_RECORDED);
	struct batch gaps = { 0 };

	(void)state;
	add_unit(&stitcher, NULL, 10, &implied, &gaps);
	add_unit(&stitcher, &recorded, UINT64_MAX, &recorded, &gaps);
	assert_true(stitch(&stitcher, NULL, &gaps));
	assert_int_equal(gaps.gaps.count, 2);
	assert_gap(&gaps, 0, AUXFLOW_CAUSE_TRUNCATED, 20, 30);
	assert_gap(&gaps, 1, AUXFLOW_CAUSE_TRUNCATED, 30, 0);
	batch_deinit(&gaps);
}

static void time_carries_into_a_unit_that_has_none_or_lags(void **state)
{
	struct stitcher stitcher = { .gaps.history = &no_history };
	struct batch gaps = { 0 };
	const uint64_t second = 1000000000;

	(void)state;
	add_unit(&stitcher, NULL, second, NULL, &gaps);
	assert_int_equal(add_unit(&stitcher, NULL, 0, NULL, &gaps), second);
	assert_int_equal(add_unit(&stitcher, NULL, second - 5, NULL, &gaps), second);
	/* No estimate overshoots by this much, so it is shown. */
	assert_int_equal(add_unit(&stitcher, NULL, second / 2, NULL, &gaps), second / 2);
	assert_int_equal(stitcher.last.order, second);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_hole_across_units_is_one_gap),
		cmocka_unit_test(a_recorded_loss_explains_an_implied_one_but_no_other),
		cmocka_unit_test(time_carries_into_a_unit_that_has_none_or_lags),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
