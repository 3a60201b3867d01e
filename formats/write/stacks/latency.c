/* Percentiles are exact: each distinct value is counted, and long calls are too few to add many. */
#include "formats/write/stacks/comparison.h"
#include "formats/write/stacks/stack_sink.h"
#include "formats/write/stacks/writers.h"

#include <inttypes.h>

enum measure {
	BY_INSTRUCTIONS,
	BY_TIME,
	MEASURES
};

/* The `first` of the steps of a thread's clock. Each function has one for each measure after it. */
enum {
	CLOCK_STEPS = 1
};

struct function_calls {
	const struct function *function;
	uint32_t key;
	uint64_t calls, left_out, off_cpu;
	uint64_t total; /* in the main measure */
};

struct latency {
	struct stack_sink sink;
	enum measure main;
	VEC(struct function_calls) functions; /* by index; all that have the chosen name are one */
	struct pair_counts values;
	VEC(struct call_example)
	examples; /* of the chosen function: the first call of each length */
	struct index_map example_index;
};

/* Sorted values with their counts. */
struct spread {
	const struct pair_count *first, *end;
	uint64_t count;
};

/* ---- Measuring ---- */

static bool note_clock(struct latency *latency, struct call_stack *stack)
{
	struct clock_reading {
		uint64_t time, breaks;
	} *last = thread_state(stack, sizeof *last);

	if (last && unlikely(last->time != stack->time)) {
		if (last->time && last->breaks == stack->off_cpu + stack->gaps)
			pair_counts_add(&latency->values, CLOCK_STEPS, stack->time - last->time, 1);
		*last = (struct clock_reading){ stack->time, stack->off_cpu + stack->gaps };
	}
	return last;
}

static bool enter(struct call_listener *listener, struct call_stack *stack,
		  const struct call_frame *frame)
{
	(void)frame;
	return note_clock((struct latency *)listener, stack);
}

static bool keep_example(struct latency *latency, const struct call_stack *stack,
			 const struct call_frame *frame, uint64_t length)
{
	return vec_find_or_add(
		&latency->examples, &latency->example_index, length,
		(struct call_example){ frame->serial, frame->entry_time, stack->time,
				       stack->off_cpu - frame->entry_off_cpu,
				       stack->instructions - frame->entry_instructions,
				       stack->context.tid });
}

static bool leave(struct call_listener *listener, struct call_stack *stack,
		  const struct call_frame *frame, enum frame_fate fate)
{
	struct latency *latency = (struct latency *)listener;
	const struct function *function = frame->at.function;
	uint32_t index = function->is_chosen ? 0 : function->index;

	if (!note_clock(latency, stack))
		return false;
	if (latency->sink.stacks.finder.chosen && !function->is_chosen)
		return true;
	while (latency->functions.count <= index)
		if (!vec_push(&latency->functions, (struct function_calls){ 0 }))
			return false;

	struct function_calls *calls = &latency->functions.items[index];
	uint64_t lengths[MEASURES] = { stack->instructions - frame->entry_instructions,
				       stack->time - frame->entry_time };

	calls->function = function;
	calls->key = CLOCK_STEPS + 1 + index * MEASURES;
	if (!frame_is_whole(stack, frame, fate) || (stack->time && !frame->entry_time)) {
		calls->left_out++;
		return true;
	}
	calls->calls++;
	calls->off_cpu += stack->off_cpu - frame->entry_off_cpu;
	calls->total += lengths[latency->main];
	pair_counts_add(&latency->values, calls->key + BY_INSTRUCTIONS, lengths[BY_INSTRUCTIONS],
			1);
	if (latency->main == BY_TIME)
		pair_counts_add(&latency->values, calls->key + BY_TIME, lengths[BY_TIME], 1);
	return !function->is_chosen || keep_example(latency, stack, frame, lengths[latency->main]);
}

/* ---- Printing ---- */

static struct spread spread_of(const struct pair_counts *values, uint32_t key)
{
	struct spread spread = {
		values->slots + count_at_most(values->slots, values->used, first, key - 1),
		values->slots + count_at_most(values->slots, values->used, first, key), 0
	};

	for (const struct pair_count *value = spread.first; value < spread.end; value++)
		spread.count += value->count;
	return spread;
}

/* By nearest rank, so it is a value that occurred. */
static uint64_t percentile(struct spread spread, unsigned percent)
{
	uint64_t rank = (spread.count * percent + 99) / 100;

	for (; rank > spread.first->count; spread.first++)
		rank -= spread.first->count;
	return spread.first->second;
}

static void print_heading(struct text_out *text, const struct latency *latency)
{
	struct spread steps = spread_of(&latency->values, CLOCK_STEPS);
	static const char columns[] = "       min    median       p99       max";

	if (latency->main != BY_TIME)
		text_print(text,
			   "# The trace has no time, so calls are measured in instructions.\n");
	else if (steps.count)
		text_print(text,
			   "# Time resolution: about %" PRIu64
			   " ns. Shorter calls read as 0 or as one step.\n",
			   percentile(steps, 50));
	else
		text_print(text, "# Time resolution: unknown; the time did not move within a "
				 "run of calls.\n");
	text_print(text, "# Calls that span a gap or an end of the trace are left out.\n#%18s", "");
	if (latency->main == BY_TIME)
		text_print(text, "%40s %12s", "nanoseconds, on and off the CPU", "in all");
	text_print(text, "%40s\n#    calls left_out", "instructions, with callees");
	if (latency->main == BY_TIME)
		text_print(text, "%s %12s", columns, "off_cpu");
	text_print(text, "%s  function\n", columns);
}

static void print_spread(struct text_out *text, struct spread spread)
{
	static const unsigned percents[] = { 0, 50, 99, 100 };

	for (size_t i = 0; i < ARRAY_COUNT(percents); i++) {
		if (spread.count)
			text_print(text, " %9" PRIu64, percentile(spread, percents[i]));
		else
			text_print(text, " %9s", "-");
	}
}

static void print_function(struct text_out *text, const struct latency *latency,
			   const struct function_calls *calls)
{
	text_print(text, "%10" PRIu64 " %8" PRIu64, calls->calls, calls->left_out);
	if (latency->main == BY_TIME) {
		print_spread(text, spread_of(&latency->values, calls->key + BY_TIME));
		text_print(text, " %12" PRIu64, calls->off_cpu);
	}
	print_spread(text, spread_of(&latency->values, calls->key + BY_INSTRUCTIONS));
	text_print(text, "  ");
	text_name(text, calls->function->name, "");
	text_print(text, "\n");
}

/* A bar for each power of two that has calls. */
static void print_histogram(struct text_out *text, struct spread spread, const char *unit)
{
	static const char bar[] = "########################################";
	uint64_t counts[65] = { 0 }, most = 1;

	for (const struct pair_count *value = spread.first; value < spread.end; value++) {
		int bits = value->second ? 64 - __builtin_clzll(value->second) : 0;

		counts[bits] += value->count;
		most = MAX(most, counts[bits]);
	}
	text_print(text, "\n%25s %10s\n", unit, "calls");
	for (size_t i = 0; i < ARRAY_COUNT(counts); i++) {
		uint64_t from = i ? UINT64_C(1) << (i - 1) : 0;
		int width = (int)((counts[i] * (sizeof bar - 1) + most - 1) / most);

		if (counts[i])
			text_print(text, "%11" PRIu64 " .. %10" PRIu64 " %10" PRIu64 "  %.*s\n",
				   from, i ? 2 * from - 1 : 0, counts[i], width, bar);
	}
}

static bool print_detail(const struct latency *latency, struct auxflow_error *error)
{
	const struct export *export = latency->sink.export;
	struct spread spread =
		spread_of(&latency->values, latency->functions.items->key + latency->main);
	struct call_example calls[COMPARED_CALLS];

	for (int i = 0; i < COMPARED_CALLS; i++)
		calls[i] = latency->examples.items[index_map_get(
			&latency->example_index, percentile(spread, i == SLOWEST ? 100 : 50))];
	print_histogram(export->text, spread,
			latency->main == BY_TIME ? "nanoseconds" : "instructions");
	return compare_calls(export, calls, latency->main == BY_TIME, error);
}

DEFINE_ORDER(compare_totals, struct function_calls, -BY(total) ?: BY(key))

static bool print(struct latency *latency, struct auxflow_error *error)
{
	struct text_out *text = latency->sink.export->text;

	if (latency->values.out_of_memory)
		return fail_memory(error);
	pair_counts_sort(&latency->values);
	vec_sort(&latency->functions, compare_totals);
	print_heading(text, latency);
	vec_foreach (calls, &latency->functions)
		if (calls->function)
			print_function(text, latency, calls);
	return !latency->examples.count || print_detail(latency, error);
}

static struct auxflow_summary *measure_calls(const struct export *export, enum measure main,
					     bool *lacks_time, struct auxflow_error *error)
{
	struct latency latency = { { .listener = { enter, leave }, .export = export },
				   .main = main };
	struct auxflow_summary *summary = pair_counts_init(&latency.values) || fail_memory(error)
						  ? follow_calls(&latency.sink, error)
						  : NULL;

	*lacks_time = summary && main == BY_TIME && !summary->last_time;
	summary = summary_if(summary, summary && !*lacks_time && print(&latency, error));
	vec_foreach (stack, &latency.sink.stacks.stacks)
		free((*stack)->user);
	call_stacks_deinit(&latency.sink.stacks);
	pair_counts_deinit(&latency.values);
	vec_free(&latency.functions);
	vec_free(&latency.examples);
	index_map_free(&latency.example_index);
	return summary;
}

struct auxflow_summary *write_latency(const struct export *export, struct auxflow_error *error)
{
	bool lacks_time = !export->capture->split.has_time;
	struct auxflow_summary *summary =
		lacks_time ? NULL : measure_calls(export, BY_TIME, &lacks_time, error);

	/* Some Arm systems have timestamps that are all 0, which shows only in decoding. */
	return lacks_time ? measure_calls(export, BY_INSTRUCTIONS, &lacks_time, error) : summary;
}
