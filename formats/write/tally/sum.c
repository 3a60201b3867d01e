#include "formats/write/tally/sum.h"

#include <stdio.h>

static void add_each(uint64_t *sums, const uint64_t *more, size_t count)
{
	for (size_t i = 0; i < count; i++)
		sums[i] += more[i];
}

static void add_numbers(struct auxflow_summary *sum, const struct auxflow_summary *more)
{
	sum->instructions += more->instructions;
	sum->first_time = MIN(sum->first_time - 1, more->first_time - 1) + 1; /* 0 is no time */
	sum->last_time = MAX(sum->last_time, more->last_time);
	sum->time_in_ticks |= more->time_in_ticks;
	sum->cycles += more->cycles;
	sum->timed_instructions += more->timed_instructions;
	sum->aux_flags.truncated += more->aux_flags.truncated;
	sum->aux_flags.overwrite += more->aux_flags.overwrite;
	sum->aux_flags.partial += more->aux_flags.partial;
	sum->aux_flags.collision += more->aux_flags.collision;
	sum->trace_bytes.total += more->trace_bytes.total;
	sum->trace_bytes.fast += more->trace_bytes.fast;
	sum->trace_bytes.library += more->trace_bytes.library;
	sum->trace_bytes.undecoded += more->trace_bytes.undecoded;
	sum->trace_bytes.excluded += more->trace_bytes.excluded;
	sum->trace_bytes.no_instructions += more->trace_bytes.no_instructions;
	sum->trace_bytes.repeated += more->trace_bytes.repeated;
	add_each(sum->trace_bytes.by_cause, more->trace_bytes.by_cause, AUXFLOW_MOST_CAUSES);
	add_each(sum->gaps, more->gaps, AUXFLOW_MOST_CAUSES);
	add_each(sum->reports, more->reports, AUXFLOW_MOST_REPORTS);
}

static bool add_files(file_list *files, struct pair_index *index, const struct auxflow_file *more,
		      size_t count, struct string_pool *names)
{
	for (const struct auxflow_file *file = more; count--; file++) {
		struct auxflow_file own = { pool_string(names, file->name),
					    pool_string(names, file->path), file->state, 0,
					    pool_string(names, file->reason) };
		struct auxflow_file *found = vec_of_pair(files, index, (uintptr_t)own.name,
							 (uintptr_t)own.path << 8 | own.state, own);

		if (!found)
			return false;
		found->gaps += file->gaps;
	}
	return true;
}

static bool add_lists(struct summary_sum *sum, const struct auxflow_summary *more,
		      struct string_pool *names)
{
	for (size_t i = 0; i < more->thread_count; i++) {
		if (!vec_push(&sum->whole.threads, more->threads[i]))
			return false;
		vec_last(&sum->whole.threads)->comm = pool_string(names, more->threads[i].comm);
	}
	for (size_t i = 0; i < more->function_count; i++) {
		struct auxflow_function own = { pool_string(names, more->functions[i].name),
						pool_string(names, more->functions[i].file), 0 };
		struct auxflow_function *found =
			vec_of_pair(&sum->whole.functions, &sum->function_index,
				    (uintptr_t)own.name, (uintptr_t)own.file, own);

		if (!found)
			return false;
		found->instructions += more->functions[i].instructions;
	}
	return add_files(&sum->whole.files, &sum->file_index, more->files, more->file_count,
			 names) &&
	       add_files(&sum->whole.unchecked_files, &sum->unchecked_index, more->unchecked_files,
			 more->unchecked_file_count, names);
}

bool summary_sum_add(struct summary_sum *sum, const struct auxflow_summary *more,
		     struct string_pool *names)
{
	const char *trace = pool_string(names, more->trace);
	bool is_new = true;

	/* The advice is for the recorder of the first capture that has such a gap. */
	for (size_t cause = 0; cause < AUXFLOW_CAUSE_COUNT; cause++)
		if (!sum->whole.summary.gaps[cause])
			sum->whole.summary.advice[cause] = pool_string(names, more->advice[cause]);
	add_numbers(&sum->whole.summary, more);
	sum->count++;
	vec_foreach (known, &sum->traces)
		is_new &= *known != trace;
	return (!is_new || vec_push(&sum->traces, trace)) && add_lists(sum, more, names);
}

DEFINE_ORDER(compare_traces, const char *, strcmp(*a, *b))
DEFINE_ORDER(compare_names, struct auxflow_file,
	     compare_pooled(a->name, b->name) ?: compare_pooled(a->path, b->path))

bool summary_sum_end(struct summary_sum *sum, struct string_pool *names)
{
	char traces[512] = "";

	vec_sort(&sum->traces, compare_traces);
	vec_foreach (trace, &sum->traces)
		snprintf(traces + strlen(traces), sizeof traces - strlen(traces), "%s%s",
			 *traces ? ", " : "", *trace);
	sum->whole.summary.trace = pool_string(names, traces);
	vec_sort(&sum->whole.unchecked_files, compare_names);
	summary_show_lists(&sum->whole);
	return !names->out_of_memory;
}

void summary_sum_deinit(struct summary_sum *sum)
{
	vec_free(&sum->traces);
	summary_free_lists(&sum->whole);
	pair_index_free(&sum->function_index);
	pair_index_free(&sum->file_index);
	pair_index_free(&sum->unchecked_index);
}
