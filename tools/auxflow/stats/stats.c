#include "stats.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "outcome.h"
#include "progress.h"
#include "session.h"

/* Then the loss need not be told twice. What a pipe gets, as for head or less, ends up on screen.
 */
static bool is_read_with_messages(int fd)
{
	struct stat text, messages;

	return isatty(fd) ||
	       (fstat(fd, &text) == 0 && fstat(STDERR_FILENO, &messages) == 0 &&
		(same_file(&text, &messages) || (S_ISFIFO(text.st_mode) && isatty(STDERR_FILENO))));
}

/* The C library's sort is stable, so ties stay in the order of their latency. */
static int compare_by_measure(const void *a, const void *b, void *measure)
{
	const struct auxflow_row *const *first = a, *const *second = b;

	return COMPARE(measure_of(&(*second)->samples, measure),
		       measure_of(&(*first)->samples, measure));
}

enum exit_code report_stats(struct stats *stats, const struct auxflow_tally *tally,
			    struct output_file *output, const char *name)
{
	const struct arguments *arguments = stats->arguments;
	const struct measure *measure = arguments->ranking.measure;
	struct auxflow_error error;

	progress_erase();
	if (measure && stats->summary->instructions && !is_sampled(stats->summary)) {
		output_file_discard(output);
		message("%s: --rank is for the samples of Arm SPE; leave it out to rank by "
			"instructions",
			name);
		return EXIT_USAGE;
	}
	stats->rows = list_rows(tally);
	if (measure && stats->rows.count)
		qsort_r(stats->rows.items, stats->rows.count, sizeof *stats->rows.items,
			compare_by_measure, (void *)measure);
	(arguments->json ? print_stats_json : print_stats_text)(stats, output->stream);
	free(stats->rows.items);

	bool told = !arguments->json && is_read_with_messages(fileno(output->stream));

	if (!output_file_commit(output, &error) && error.status != AUXFLOW_ERROR_STOPPED)
		return report_error(&error);
	if (!told)
		report_loss(stats->summary);
	return judge(stats->summary, arguments, name);
}

static enum exit_code count(struct session *session)
{
	struct auxflow_tally *tally;
	struct auxflow_summary *summary = session_tally(session, &tally);
	struct stats stats = { .arguments = session->arguments, .summary = summary };

	session->output_ended = summary;

	enum exit_code code = summary ? report_stats(&stats, tally, &session->output, session->path)
				      : report_error(&session->error);

	auxflow_summary_free(summary);
	auxflow_tally_destroy(tally);
	return code;
}

/* A folder with a perf.data is that one capture, but whoever named it may have meant all in it. */
static void warn_of_neighbours(const char *folder)
{
	DIR *listing = opendir(folder);
	bool has_default = false;
	size_t others = 0;

	for (const struct dirent *entry; listing && (entry = readdir(listing));) {
		char *path = format_string("%s/%s", folder, entry->d_name);

		if (strcmp(entry->d_name, "perf.data") == 0)
			has_default = true;
		else if (*entry->d_name != '.' && strcmp(entry->d_name, "perf.data.old") != 0)
			others += auxflow_is_capture(path);
		free(path);
	}
	if (listing)
		closedir(listing);
	if (has_default && others)
		message("warning: %s stands for its perf.data alone; to add the %zu other "
			"capture%s in "
			"it, name each",
			folder, others, plural(others));
}

static enum exit_code count_one_or_all(const struct arguments *arguments)
{
	const struct strings *operands = &arguments->operands;

	for (size_t i = 0; i < operands->count; i++)
		warn_of_neighbours(operands->items[i]);
	return operands->count > 1 || (operands->count && is_fleet_folder(operands->items[0]))
		       ? count_fleet(arguments)
		       : run_session(arguments);
}

static bool refuse(const char *word, bool is_close_to_option)
{
	(void)is_close_to_option;
	if (strcmp(word, "--function") != 0)
		return false;
	message("stats has no option --function; 'auxflow annotate' counts the code of one "
		"function, "
		"and 'auxflow latency' its calls");
	return true;
}

const struct command stats_command = {
	.name = "stats",
	.operands = "[CAPTURE...]",
	.summary = "totals, the hottest functions, lines or branches, and all loss",
	.details = "Count the flow: the threads and how each ended, the hottest functions, what\n"
		   "was lost and what to do about it. --by ranks the code in their place. Several\n"
		   "captures, or a folder of them, are added up. The text shows the top of each\n"
		   "list, and --json has all of it. A LIST has commas between its items.\n",
	.examples = "  auxflow stats perf.data\n"
		    "  auxflow stats --by line --symfs sysroot --tid 4100\n"
		    "  auxflow stats captures/ --by branch --top 50\n"
		    "  auxflow stats spe.data --by line --rank llc_misses\n"
		    "  auxflow stats --json --strict=truncated,overflow\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER |
			 OPTIONS_DECODING | OPTIONS_JSON | OPTIONS_RANKING,
	.refuse = refuse,
	.work = count,
	.run = count_one_or_all,
};
