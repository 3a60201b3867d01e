#include "decoder/backends/pt/counters.h"

struct moments {
	uint64_t from, until;
};

/* Between which the present packet was written. */
static struct moments present_moments(const struct pt_decoder *decoder)
{
	const struct fragment *fragment = decoder->unit->fragment;
	const struct span_builder *builder = &decoder->unit->builder;
	const struct pt_clock *clock = &decoder->clock;
	struct moments now = { fragment->from, fragment->until };
	uint64_t time = builder->setup->common_clock ? pt_clock_true_time(clock) : 0;

	if (clock->capture->pt.counters_last_a_fragment) {
		now.from = now.until;
	} else if (time) {
		now.from = MAX(time, builder->earliest);
		now.until = clock->mtc_state == MTC_IGNORED
				    ? MIN(now.until, builder->latest)
				    : time + pt_clock_period(clock->capture);
	}
	return now;
}

/* How many uses are sorted before @key or with it. */
static size_t uses_up_to(const struct pt_setup *setup, const struct counter_use *key)
{
	size_t low = 0, high = setup->counter_uses.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_counter_uses(&setup->counter_uses.items[middle], key) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct counter_owner pt_counter_owner(const struct pt_decoder *decoder, unsigned counter)
{
	const struct capture *capture = decoder->clock.capture;
	const struct fragment *fragment = decoder->unit->fragment;
	struct moments now = present_moments(decoder);
	struct counter_use key = { .cpu = fragment->one_thread ? AUXFLOW_UNKNOWN : fragment->cpu,
				   .tid = fragment->one_thread ? fragment->tid : AUXFLOW_UNKNOWN,
				   .counter = counter,
				   .moment = MAX(now.from, now.until) };
	const struct counter_use *uses = capture->pt.counter_uses.items;
	size_t count = uses_up_to(&capture->pt, &key);

	if (!count || !same_counter(&uses[count - 1], &key))
		return (struct counter_owner){ 0 };
	if (uses[count - 1].moment > now.from && count > 1 && same_counter(&uses[count - 2], &key))
		return (struct counter_owner){ .is_uncertain = true };
	return (struct counter_owner){ .event = &capture->events.items[uses[count - 1].event] };
}
