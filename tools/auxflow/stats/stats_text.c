#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "outcome.h"
#include "stats.h"

#define SHOWN_THREADS 8
#define SHOWN_FUNCTIONS 10
#define SHOWN_ROWS 20
#define SHOWN_FILES 8

static size_t at_most(size_t count, size_t limit)
{
	return count < limit ? count : limit;
}

static void print_padded(const char *name, int width, FILE *out)
{
	char *text = escaped(name, AUXFLOW_TEXT);

	fprintf(out, "%-*s", width, text);
	free(text);
}

static void print_left_out(size_t count, size_t shown, FILE *out)
{
	if (count > shown)
		fprintf(out, "  and %s more (--json lists all)\n", with_commas(count - shown).text);
}

static void print_time(const struct auxflow_summary *summary, FILE *out)
{
	if (summary->time_in_ticks)
		fprintf(out, "Time: %s to %s billion ticks (%s ticks, of an unknown rate)\n",
			as_seconds(summary->first_time).text, as_seconds(summary->last_time).text,
			with_commas(summary->last_time - summary->first_time).text);
	else
		fprintf(out, "Time: %s to %s (%s)\n", as_seconds(summary->first_time).text,
			as_seconds(summary->last_time).text,
			as_duration(summary->last_time - summary->first_time).text);
}

static void print_headline(const struct stats *stats, FILE *out)
{
	const struct auxflow_summary *summary = stats->summary;
	uint64_t gaps = count_gaps(summary->gaps, ALL_CAUSES);
	uint64_t samples = summary->reports[AUXFLOW_REPORT_SPE];

	if (samples && !summary->instructions)
		fprintf(out, "%s: %s sample%s", summary->trace, with_commas(samples).text,
			plural(samples));
	else
		fprintf(out, "%s: %s instruction%s in %s thread%s", summary->trace,
			with_commas(summary->instructions).text, plural(summary->instructions),
			with_commas(summary->thread_count).text, plural(summary->thread_count));
	fputs(has_filter(&stats->arguments->options) ? ", after the filters\n" : "\n", out);
	/* Each machine has its own clock. */
	if (stats->fleet)
		fprintf(out, "Captures: %s counted, %s failed\n",
			with_commas(stats->fleet->count - stats->fleet->failed).text,
			with_commas(stats->fleet->failed).text);
	else if (summary->last_time)
		print_time(summary, out);
	if (gaps)
		fprintf(out, "Incomplete: the flow has %s gap%s\n", with_commas(gaps).text,
			plural(gaps));
	else if (summary->instructions)
		fputs("Complete: the flow has no gaps\n", out);
}

static void print_reports(const struct auxflow_summary *summary, FILE *out)
{
	bool is_first = true;

	if (summary->cycles)
		fprintf(out, "Cycles: %s, at %.2f instructions each\n",
			with_commas(summary->cycles).text,
			(double)summary->timed_instructions / (double)summary->cycles);
	for (enum auxflow_report report = 0; report < AUXFLOW_REPORT_COUNT; report++) {
		if (!summary->reports[report] || report == AUXFLOW_REPORT_CYCLES ||
		    (report == AUXFLOW_REPORT_SPE && !summary->instructions))
			continue;
		fprintf(out, "%s%s %s", is_first ? "Also in the trace: " : ", ",
			with_commas(summary->reports[report]).text, auxflow_report_name(report));
		is_first = false;
	}
	if (!is_first)
		fputc('\n', out);
}

static int compare_busiest_first(const void *a, const void *b)
{
	const struct auxflow_thread *first = a, *second = b;

	return COMPARE(second->instructions, first->instructions)
		       ?: COMPARE(first->tid, second->tid);
}

static void print_id(int32_t id, FILE *out)
{
	if (id == AUXFLOW_UNKNOWN)
		fprintf(out, " %8s", "?");
	else
		fprintf(out, " %8" PRId32, id);
}

static void print_thread(const struct auxflow_thread *thread, FILE *out)
{
	static const char *const endings[] = {
		[AUXFLOW_ENDING_UNKNOWN] = "unknown",
		[AUXFLOW_ENDING_EXITED] = "exited",
		[AUXFLOW_ENDING_RUNNING] = "still running",
	};

	print_id(thread->pid, out);
	print_id(thread->tid, out);
	fputs("  ", out);
	print_padded(thread->comm, 15, out);
	fprintf(out, " %15s %10s %8s  %s%s\n", with_commas(thread->instructions).text,
		with_commas(thread->preempted).text, with_commas(thread->blocked).text,
		endings[thread->ending], thread->ends_in_gap ? ", trace ends in a gap" : "");
}

static void print_threads(const struct auxflow_summary *summary, FILE *out)
{
	size_t count = summary->thread_count;
	struct auxflow_thread *threads = checked(calloc(count, sizeof *threads));

	memcpy(threads, summary->threads, count * sizeof *threads);
	qsort(threads, count, sizeof *threads, compare_busiest_first);
	fprintf(out, "\nThreads\n %8s %8s  %-15s %15s %10s %8s  %s\n", "pid", "tid", "comm",
		"instructions", "preempted", "blocked", "ending");
	for (size_t i = 0; i < at_most(count, SHOWN_THREADS); i++)
		print_thread(&threads[i], out);
	print_left_out(count, SHOWN_THREADS, out);
	free(threads);
}

static void print_functions(const struct auxflow_summary *summary, FILE *out)
{
	fputs("\nHottest functions\n", out);
	for (size_t i = 0; i < at_most(summary->function_count, SHOWN_FUNCTIONS); i++) {
		const struct auxflow_function *function = &summary->functions[i];

		fprintf(out, "  %5.1f%% %15s  ",
			percent(function->instructions, summary->instructions),
			with_commas(function->instructions).text);
		print_padded(function->name ? function->name : "(no symbol)", 32, out);
		fputc(' ', out);
		auxflow_escape(base_name(function->file), AUXFLOW_TEXT, out);
		fputc('\n', out);
	}
}

static void print_loss(const struct auxflow_summary *summary, FILE *out)
{
	fputs("\nLoss\n", out);
	for (enum auxflow_cause cause = 0; cause < AUXFLOW_CAUSE_COUNT; cause++) {
		uint64_t gaps = summary->gaps[cause];

		if (gaps)
			fprintf(out, "  %s %s gap%s: %s\n    To fix: %s\n", with_commas(gaps).text,
				auxflow_cause_name(cause), plural(gaps),
				auxflow_cause_meaning(cause), summary->advice[cause]);
	}
}

static void print_files(const struct auxflow_summary *summary, FILE *out)
{
	fputs("\nMissing or wrong code\n", out);
	for (size_t i = 0; i < at_most(summary->file_count, SHOWN_FILES); i++) {
		const struct auxflow_file *file = &summary->files[i];
		char *problem = describe_file_problem(file);

		fputs("  ", out);
		auxflow_escape(problem, AUXFLOW_TEXT, out);
		fprintf(out, " (%s gap%s)\n", with_commas(file->gaps).text, plural(file->gaps));
		free(problem);
	}
	print_left_out(summary->file_count, SHOWN_FILES, out);
}

static void print_unchecked_files(const struct auxflow_summary *summary, FILE *out)
{
	fputs("\nNo build id was recorded for these, so only the trace checks them\n", out);
	for (size_t i = 0; i < at_most(summary->unchecked_file_count, SHOWN_FILES); i++) {
		fputs("  ", out);
		auxflow_escape(summary->unchecked_files[i].path, AUXFLOW_TEXT, out);
		fputc('\n', out);
	}
	print_left_out(summary->unchecked_file_count, SHOWN_FILES, out);
}

static void print_share(uint64_t bytes, uint64_t total, const char *label, const char *name,
			FILE *out)
{
	if (bytes)
		fprintf(out, "  %5.1f%% %15s  %s%s\n", percent(bytes, total),
			with_commas(bytes).text, label, name);
}

static void print_account(const struct auxflow_summary *summary, FILE *out)
{
	const __auto_type bytes = &summary->trace_bytes;

	fprintf(out, "\nTrace bytes: %s", with_commas(bytes->total).text);
	if (bytes->repeated)
		fprintf(out, ", besides %s that repeat an earlier snapshot",
			with_commas(bytes->repeated).text);
	fputc('\n', out);
	print_share(bytes->fast, bytes->total, "decoded by ", "the fast engine", out);
	print_share(bytes->library, bytes->total, "decoded by ", "the library engine", out);
	print_share(bytes->excluded, bytes->total, "skipped: ", "outside the filters", out);
	print_share(bytes->no_instructions, bytes->total, "skipped: ", "not instruction trace",
		    out);
	for (enum auxflow_cause cause = 0; cause < AUXFLOW_CAUSE_COUNT; cause++)
		print_share(bytes->by_cause[cause], bytes->total,
			    "not decoded: ", auxflow_cause_name(cause), out);
}

void print_stats_text(const struct stats *stats, FILE *out)
{
	const struct auxflow_summary *summary = stats->summary;
	const __auto_type ranking = &stats->arguments->ranking;
	bool only_ranks = ranking->is_wanted || ranking->top || ranking->measure;

	print_headline(stats, out);
	if (!only_ranks)
		print_reports(summary, out);
	if (!only_ranks && summary->thread_count)
		print_threads(summary, out);
	if (stats->rows.count && (only_ranks || !summary->function_count))
		print_ranking_text(stats,
				   ranking->top
					   ?: only_ranks ? SHOWN_ROWS
							 : SHOWN_FUNCTIONS,
				   out);
	else if (!only_ranks && summary->function_count)
		print_functions(summary, out);
	if (count_gaps(summary->gaps, ALL_CAUSES))
		print_loss(summary, out);
	if (summary->file_count)
		print_files(summary, out);
	if (summary->unchecked_file_count)
		print_unchecked_files(summary, out);
	if (!only_ranks)
		print_account(summary, out);
}
