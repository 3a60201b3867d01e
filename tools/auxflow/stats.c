#include "stats.h"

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

static enum exit_code count(struct session *session)
{
	const struct arguments *arguments = session->arguments;
	FILE *out = session->output.stream;

	session_show_progress(session, false);
	struct auxflow_summary *summary =
		auxflow_count(session->capture, &session->options, &session->error);

	if (!summary)
		return report_error(&session->error);
	progress_erase();
	if (arguments->json)
		print_stats_json(summary, out);
	else
		print_stats_text(summary, arguments, out);
	bool told = !arguments->json && is_read_with_messages(fileno(out));
	enum exit_code code = session_finish(session, EXIT_DONE);

	if (code == EXIT_DONE) {
		if (!told)
			report_loss(summary);
		code = judge(summary, arguments, session->path);
	}
	auxflow_summary_free(summary);
	return code;
}

const struct command stats_command = {
	.name = "stats",
	.operands = "[CAPTURE]",
	.summary = "totals, hottest functions, and an account of all loss",
	.details = "Count the flow: the threads and how each ended, the hottest functions, what\n"
		   "was lost and what to do about it. The text shows the top of each list, and\n"
		   "--json has all of it. A LIST has commas between its items.\n",
	.examples = "  auxflow stats perf.data\n"
		    "  auxflow stats --symfs sysroot --tid 4100\n"
		    "  auxflow stats --json --strict=truncated,overflow\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER |
			 OPTIONS_DECODING | OPTIONS_JSON,
	.work = count,
};
