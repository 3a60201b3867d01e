#include "outcome.h"

#include <stdlib.h>

_Static_assert(AUXFLOW_CAUSE_COUNT <= 32, "a set of causes is a uint32_t");

uint64_t count_gaps(const uint64_t gaps[AUXFLOW_CAUSE_COUNT], uint32_t causes)
{
	uint64_t count = 0;

	for (enum auxflow_cause cause = 0; cause < AUXFLOW_CAUSE_COUNT; cause++)
		if (causes >> cause & 1)
			count += gaps[cause];
	return count;
}

bool lacks_code(const struct auxflow_summary *summary)
{
	return summary->gaps[AUXFLOW_CAUSE_MISSING_CODE] || summary->gaps[AUXFLOW_CAUSE_WRONG_CODE];
}

bool has_filter(const struct auxflow_options *options)
{
	return options->tids.count || options->pids.count || options->cpus.count ||
	       options->comm_count || options->time_start || options->time_end ||
	       options->end_is_relative || options->function;
}

/* A list of gaps counts no instructions, but its account of bytes tells whether there were any. */
static bool has_flow(const struct auxflow_summary *summary, enum auxflow_show show)
{
	if (show == AUXFLOW_SHOW_GAPS)
		return summary->trace_bytes.fast || summary->trace_bytes.library;
	/* SPE, and PT without branches, have reports and no instructions. */
	for (enum auxflow_report report = 0; report < AUXFLOW_REPORT_COUNT; report++)
		if (summary->reports[report] && !lacks_code(summary))
			return true;
	return summary->instructions;
}

bool gave_no_flow(const struct auxflow_summary *summary, const struct auxflow_options *options,
		  enum auxflow_show show)
{
	/* The last few lines of a thread can all be events. */
	bool explained = has_filter(options) || (options->last && summary->trace_bytes.total);

	return !has_flow(summary, show) && (!explained || lacks_code(summary));
}

char *describe_file_problem(const struct auxflow_file *file)
{
	if (file->reason)
		return format_string("%s %s", file->path, file->reason);
	if (file->state != AUXFLOW_FILE_FOUND)
		return format_string("%s was not found", file->name);
	return format_string("%s does not hold the code that ran",
			     file->path ? file->path : file->name);
}

size_t report_warnings(const struct auxflow_capture *capture, const char *path, size_t first)
{
	for (const char *warning; (warning = auxflow_warning(capture, first)); first++)
		message("warning: %s: %s", path, warning);
	return first;
}

static void report_files(const struct auxflow_summary *summary)
{
	message("missing or wrong code:");
	for (size_t i = 0; i < summary->file_count; i++) {
		const struct auxflow_file *file = &summary->files[i];
		char *problem = describe_file_problem(file);

		message_detail("%s (%s gap%s)", problem, with_commas(file->gaps).text,
			       plural(file->gaps));
		free(problem);
	}
}

void report_loss(const struct auxflow_summary *summary)
{
	uint64_t gaps = count_gaps(summary->gaps, ALL_CAUSES);

	if (gaps)
		message("the flow has %s gap%s:", with_commas(gaps).text, plural(gaps));
	for (enum auxflow_cause cause = 0; cause < AUXFLOW_CAUSE_COUNT; cause++)
		if (summary->gaps[cause])
			message_detail("%s %s: %s; %s", with_commas(summary->gaps[cause]).text,
				       auxflow_cause_name(cause), auxflow_cause_meaning(cause),
				       summary->advice[cause]);
	if (summary->file_count)
		report_files(summary);
}

enum exit_code judge(const struct auxflow_summary *summary, const struct arguments *arguments,
		     const char *path)
{
	uint64_t refused = count_gaps(summary->gaps, arguments->strict_causes);

	if (gave_no_flow(summary, &arguments->options, arguments->output.show)) {
		message("%s: no instructions could be decoded; %s", path,
			!lacks_code(summary)   ? "'auxflow dump' shows what the trace holds"
			: arguments->input.raw ? "supply the code that ran with --image"
					       : "supply the code that ran with --symfs");
		return EXIT_FAILED;
	}
	if (!has_flow(summary, arguments->output.show) && has_filter(&arguments->options))
		message("no instructions match the filters; 'auxflow stats' without them shows "
			"the threads and times");
	if (!refused)
		return EXIT_DONE;
	message("--strict found %s gap%s", with_commas(refused).text, plural(refused));
	return EXIT_FOUND;
}
