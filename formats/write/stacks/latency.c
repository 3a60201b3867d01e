/* The table of `latency`, and the histogram and slowest calls of one function. */
#include "decoder/base/string_pool.h"
#include "decoder/code/symbols/names.h"
#include "formats/base/numbers.h"
#include "formats/write/stacks/call_lengths.h"
#include "formats/write/stacks/writers.h"

#include <inttypes.h>

/* Sorted values with their counts. */
struct spread {
	const struct pair_count *first, *end;
	uint64_t count;
};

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

static const struct {
	const char *name;
	unsigned percent;
} percentiles[] = { { "min", 0 }, { "median", 50 }, { "p99", 99 }, { "max", 100 } };

static bool counts_ticks(const struct call_lengths *latency)
{
	return split_counts_ticks(&latency->sink.export->capture->split);
}

static bool is_json(const struct call_lengths *latency)
{
	return latency->sink.export->output->syntax == AUXFLOW_JSON;
}

static const char *unit_of(const struct call_lengths *latency)
{
	return latency->main != BY_TIME ? "instructions"
	       : counts_ticks(latency)  ? "ticks"
					: "nanoseconds";
}

static uint64_t total_of(const struct call_lengths *latency, const struct function_calls *calls)
{
	return latency->main == BY_TIME ? calls->time : calls->instructions;
}

static struct spread main_spread(const struct call_lengths *latency)
{
	return spread_of(&latency->values, latency->functions.items->key + latency->main);
}

static const struct call_example *typical_call(const struct call_lengths *latency)
{
	return &latency->examples.items[index_map_get(&latency->example_index,
						      percentile(main_spread(latency), 50))];
}

/* ---- Text ---- */

static void print_heading(struct text_out *text, const struct call_lengths *latency)
{
	struct spread steps = spread_of(&latency->values, CLOCK_STEPS);
	static const char columns[] = "       min    median       p99       max";

	if (latency->main != BY_TIME)
		text_print(text,
			   "# The trace has no time, so calls are measured in instructions.\n");
	else if (steps.count)
		text_print(text,
			   "# Time resolution: about %" PRIu64
			   " %s. Shorter calls read as 0 or as one step.\n",
			   percentile(steps, 50), counts_ticks(latency) ? "ticks" : "ns");
	else
		text_print(text, "# Time resolution: unknown; the time did not move within a "
				 "run of calls.\n");
	text_print(text, "# Calls that span a gap or an end of the trace are left out.\n#%18s", "");
	if (latency->main == BY_TIME)
		text_print(text, "%40s %38s",
			   counts_ticks(latency) ? "ticks, on and off the CPU"
						 : "nanoseconds, on and off the CPU",
			   "in all");
	else
		text_print(text, " %25s", "in all");
	text_print(text, "%40s\n#    calls left_out", "instructions, with callees");
	if (latency->main == BY_TIME)
		text_print(text, "%s %12s", columns, "off_cpu");
	text_print(text, " %12s %12s%s  function\n", "total", "self", columns);
}

static void print_spread(struct text_out *text, struct spread spread)
{
	for (size_t i = 0; i < ARRAY_COUNT(percentiles); i++) {
		if (spread.count)
			text_print(text, " %9" PRIu64, percentile(spread, percentiles[i].percent));
		else
			text_print(text, " %9s", "-");
	}
}

/* How many rows have each name: in each binary, and under NULL in all. */
struct row_names {
	struct string_pool names;
	VEC(uint32_t) counts;
	struct pair_index index;
};

static const char *binary_of(const struct function *function)
{
	return function->dso ? function->dso->file->name : "";
}

static uint32_t *rows_named(struct row_names *all, const struct function *function, bool in_binary)
{
	const char *name = pool_string(&all->names, function->name);
	const char *binary = in_binary ? pool_string(&all->names, binary_of(function)) : NULL;

	return all->names.out_of_memory
		       ? NULL
		       : vec_of_pair(&all->counts, &all->index, (uintptr_t)name,
				     (uintptr_t)binary * 2 + (function->role == ROLE_INLINED), 0);
}

static uint32_t count_of(struct row_names *all, const struct function *function, bool in_binary)
{
	const uint32_t *count = rows_named(all, function, in_binary);

	all->names.out_of_memory |= !count;
	return count ? *count : 0;
}

/* Overloads get their parameters, and other namesakes their binary. */
static bool print_name(struct text_out *text, const struct call_lengths *latency,
		       const struct function_calls *calls, struct row_names *namesakes)
{
	const struct function *function = calls->function;
	const char *chosen = latency->sink.stacks.finder.options.chosen;
	uint32_t in_binary = count_of(namesakes, function, true);
	bool is_overloaded =
		function->linkage_name && name_is_mangled(function->linkage_name) && in_binary > 1;
	char *full = is_overloaded ? name_demangle(function->linkage_name, true) : NULL;
	char *shorter = full ? name_shorten(full) : NULL;
	bool made = shorter || !is_overloaded;

	if (is_json(latency)) {
		text_json(text, calls->has_several_names ? chosen : full ?: function->name);
		text_print(text, ", \"binary\": ");
		text_json(text, function->dso && !calls->has_several_binaries ? binary_of(function)
									      : NULL);
	} else {
		text_name(text, calls->has_several_names ? chosen : shorter ?: function->short_name, "");
		text_print(text, "%s", function->role == ROLE_INLINED && !chosen ? "_[i]" : "");
		if (count_of(namesakes, function, false) > in_binary) {
			text_print(text, "[");
			text_name(text, basename(binary_of(function)), "");
			text_print(text, "]");
		}
		text_print(text, "\n");
	}
	free(shorter);
	free(full);
	return made && !namesakes->names.out_of_memory;
}

static void print_figures(struct text_out *text, const struct call_lengths *latency,
			  const struct function_calls *calls)
{
	text_print(text, "%10" PRIu64 " %8" PRIu64, calls->calls, calls->left_out);
	if (latency->main == BY_TIME) {
		print_spread(text, spread_of(&latency->values, calls->key + BY_TIME));
		text_print(text, " %12" PRIu64, calls->off_cpu);
	}
	text_print(text, " %12" PRIu64 " %12" PRIu64, total_of(latency, calls), calls->self);
	print_spread(text, spread_of(&latency->values, calls->key + BY_INSTRUCTIONS));
	text_print(text, "  ");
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

static void print_slowest(struct text_out *text, const struct call_lengths *latency)
{
	text_print(text, "\n%10s %7s", "call", "tid");
	if (latency->main == BY_TIME)
		text_print(text, " %20s %12s %12s", "start", unit_of(latency), "off_cpu");
	text_print(text, " %12s %12s\n", "self", "instructions");
	vec_foreach (ranked, &latency->slowest) {
		const struct call_example *call = &ranked->call;
		char start[LONGEST_NUMBER];

		*put_seconds(start, call->start) = '\0';
		text_print(text, "%10" PRIu64 " %7d", call->number, call->tid);
		if (latency->main == BY_TIME)
			text_print(text, " %20s %12" PRIu64 " %12" PRIu64, start, call->nanoseconds,
				   call->off_cpu);
		text_print(text, " %12" PRIu64 " %12" PRIu64 "\n", call->self, call->instructions);
	}
}

static bool print_detail(const struct call_lengths *latency, struct auxflow_error *error)
{
	const struct export *export = latency->sink.export;
	const struct call_example calls[COMPARED_CALLS] = {
		[SLOWEST] = latency->slowest.items->call, [TYPICAL] = *typical_call(latency)
	};

	print_histogram(export->text, main_spread(latency), unit_of(latency));
	print_slowest(export->text, latency);
	return compare_calls(export, calls, latency->main == BY_TIME, error);
}

/* ---- JSON ---- */

static void print_json_heading(struct text_out *text, const struct call_lengths *latency)
{
	struct spread steps = spread_of(&latency->values, CLOCK_STEPS);

	text_print(text, "{\n  \"unit\": \"%s\",\n  \"resolution\": ", unit_of(latency));
	if (steps.count)
		text_print(text, "%" PRIu64, percentile(steps, 50));
	else
		text_print(text, "null");
	text_print(text, ",\n  \"functions\": [");
}

static void print_json_spread(struct text_out *text, const char *key, struct spread spread)
{
	text_print(text, ", \"%s\": ", key);
	for (size_t i = 0; spread.count && i < ARRAY_COUNT(percentiles); i++)
		text_print(text, "%s\"%s\": %" PRIu64, i ? ", " : "{", percentiles[i].name,
			   percentile(spread, percentiles[i].percent));
	text_print(text, spread.count ? "}" : "null");
}

static void print_json_figures(struct text_out *text, const struct call_lengths *latency,
			       const struct function_calls *calls)
{
	text_print(text, ", \"inlined\": %s, \"calls\": %" PRIu64 ", \"left_out\": %" PRIu64,
		   calls->function->role == ROLE_INLINED ? "true" : "false", calls->calls,
		   calls->left_out);
	text_print(text, ", \"total\": %" PRIu64 ", \"self\": %" PRIu64 ", \"off_cpu\": %" PRIu64,
		   total_of(latency, calls), calls->self, calls->off_cpu);
	print_json_spread(text, "nanoseconds", spread_of(&latency->values, calls->key + BY_TIME));
	print_json_spread(text, "instructions",
			  spread_of(&latency->values, calls->key + BY_INSTRUCTIONS));
	text_print(text, "}");
}

static void print_json_call(struct text_out *text, const struct call_lengths *latency,
			    const struct call_example *call)
{
	text_print(text, "{\"call\": %" PRIu64 ", \"tid\": %d, \"start\": ", call->number,
		   call->tid);
	text_json_time(text, call->start);
	text_print(text, ", \"end\": ");
	text_json_time(text, call->end);
	if (latency->main == BY_TIME)
		text_print(text, ", \"nanoseconds\": %" PRIu64, call->nanoseconds);
	else
		text_print(text, ", \"nanoseconds\": null");
	text_print(text,
		   ", \"off_cpu\": %" PRIu64 ", \"self\": %" PRIu64 ", \"instructions\": %" PRIu64
		   "}",
		   call->off_cpu, call->self, call->instructions);
}

static void print_json_end(struct text_out *text, const struct call_lengths *latency)
{
	text_print(text, "\n  ]");
	if (latency->sink.stacks.finder.options.chosen) {
		text_print(text, ",\n  \"slowest\": [");
		vec_foreach (ranked, &latency->slowest) {
			text_print(text, "%s\n    ", ranked > latency->slowest.items ? "," : "");
			print_json_call(text, latency, &ranked->call);
		}
		text_print(text, "\n  ],\n  \"typical\": ");
		if (latency->examples.count)
			print_json_call(text, latency, typical_call(latency));
		else
			text_print(text, "null");
	}
	text_print(text, "\n}\n");
}

/* ---- The report ---- */

DEFINE_ORDER(compare_rows, struct function_calls, -BY(rank) ?: BY(key))

static bool print(struct call_lengths *latency, struct auxflow_error *error)
{
	struct text_out *text = latency->sink.export->text;
	uint64_t top = latency->sink.export->output->top ?: UINT64_MAX, printed = 0;
	struct row_names names = { 0 };
	bool made = true;

	pair_counts_sort(&latency->values);
	vec_foreach (calls, &latency->functions) {
		if (!calls->function)
			continue;
		for (int in_binary = 0; made && in_binary < 2; in_binary++) {
			uint32_t *count = rows_named(&names, calls->function, in_binary);

			made = count && ++*count;
		}
		calls->rank = rank_of(&(struct call_example){ .nanoseconds = calls->time,
							      .off_cpu = calls->off_cpu,
							      .instructions = calls->instructions,
							      .self = calls->self },
				      latency->rank);
	}
	vec_sort(&latency->functions, compare_rows);
	(is_json(latency) ? print_json_heading : print_heading)(text, latency);
	vec_foreach (calls, &latency->functions) {
		if (!made || !calls->function || printed++ >= top)
			continue;
		if (is_json(latency))
			text_print(text, "%s\n    {\"name\": ", printed > 1 ? "," : "");
		else
			print_figures(text, latency, calls);
		made = print_name(text, latency, calls, &names);
		if (is_json(latency))
			print_json_figures(text, latency, calls);
	}
	string_pool_deinit(&names.names);
	vec_free(&names.counts);
	pair_index_free(&names.index);
	if (is_json(latency))
		print_json_end(text, latency);
	return (made || fail_memory(error)) &&
	       (is_json(latency) || !latency->examples.count || print_detail(latency, error));
}

static struct auxflow_summary *report(const struct export *export, enum measure main,
				      bool *lacks_time, struct auxflow_error *error)
{
	struct call_lengths latency;
	struct auxflow_summary *summary = measure_calls(&latency, export, main, error);

	*lacks_time = summary && main == BY_TIME && !summary->last_time;
	summary = summary_if(summary, summary && !*lacks_time && print(&latency, error));
	call_lengths_deinit(&latency);
	return summary;
}

struct auxflow_summary *write_latency(const struct export *export, struct auxflow_error *error)
{
	if (export->output->rank == AUXFLOW_RANK_CPU &&
	    !require_time(export, "ranking by time on the CPU", error))
		return NULL;

	bool lacks_time = !export->capture->split.has_time;
	struct auxflow_summary *summary =
		lacks_time ? NULL : report(export, BY_TIME, &lacks_time, error);

	/* Some Arm systems have timestamps that are all 0, which shows only in decoding. */
	return lacks_time ? report(export, BY_INSTRUCTIONS, &lacks_time, error) : summary;
}
