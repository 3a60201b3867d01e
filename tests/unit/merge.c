/* Lanes of random spans come out in one order, whatever their batches are. */
#include "decoder/run/tournament.h"

#include "tests/unit/unit.h"

enum {
	LANES = 5,
	BATCHES = 20,
	MOST_SPANS = 300
};

static struct queued_batch batches[LANES][BATCHES];
static struct span spans[LANES][BATCHES][MOST_SPANS];

/* A span's `context` holds its lane, and `first` its number there. Many orders are equal. */
static size_t fill(uint32_t lane)
{
	uint64_t order = 0;
	uint32_t number = 0;

	for (size_t i = 0; i < BATCHES; i++) {
		uint32_t weight = 0;

		batches[lane][i].batch.spans.items = spans[lane][i];
		batches[lane][i].batch.spans.count = 1 + next_random() % MOST_SPANS;
		vec_foreach (span, &batches[lane][i].batch.spans) {
			order += next_random() % 3;
			weight += (uint32_t)(next_random() % 200);
			*span = (struct span){ .at.order = order,
					       .weight = weight,
					       .context = lane,
					       .first = number++ };
		}
	}
	return number;
}

static void deliver(struct merge_lane *lane, size_t *delivered)
{
	assert_false(lane->ended);
	lane->ended = *delivered == BATCHES;
	if (lane->ended)
		return;
	merge_lane_append(lane, &batches[lane->rank][(*delivered)++]);
	lane->horizon = vec_last(&lane->last->batch.spans)->at.order;
}

static void spans_come_by_order_and_then_by_lane(void **state)
{
	struct merge_lane lanes[LANES], *awaited;
	struct merger merger = { .keeps_order = true };
	struct tournament order = { 0 };
	portion_list portions = { 0 };
	size_t delivered[LANES] = { 0 }, taken[LANES] = { 0 }, left = 0;
	struct span last = { 0 };

	(void)state;
	for (uint32_t i = 0; i < LANES; i++) {
		lanes[i] = (struct merge_lane){ .rank = i };
		left += fill(i);
		assert_true(vec_push(&merger.lanes, &lanes[i]));
	}
	for (enum cut_result result;
	     (result = merger_cut(&merger, &portions, &awaited)) != CUT_ALL_DONE;) {
		if (result == CUT_MUST_WAIT)
			deliver(awaited, &delivered[awaited->rank]);
		assert_true(tournament_begin(&order, &portions));
		for (struct portion *next; (next = tournament_winner(&order, &portions)); left--) {
			const struct span *span = next->at++;

			tournament_replay(&order, next);
			assert_true(
				span->at.order > last.at.order ||
				(span->at.order == last.at.order && span->context >= last.context));
			assert_int_equal(span->first, taken[span->context]++);
			last = *span;
		}
	}
	assert_int_equal(left, 0);
	vec_free(&merger.lanes);
	vec_free(&order.losers);
	vec_free(&portions);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spans_come_by_order_and_then_by_lane),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
