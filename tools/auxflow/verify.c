#include <stdlib.h>

#include "outcome.h"
#include "progress.h"
#include "session.h"

static void print_verdict(const struct auxflow_verdict *verdict, FILE *out)
{
	if (verdict->differs) {
		char *difference = escaped(verdict->difference, AUXFLOW_TEXT);

		fprintf(out, "The fast engine and %s differ after %s instructions:\n%s\n",
			verdict->library, with_commas(verdict->instructions).text, difference);
		free(difference);
	} else if (verdict->instructions || !verdict->unchecked) {
		fprintf(out, "The fast engine and %s agree on %s instructions.\n", verdict->library,
			with_commas(verdict->instructions).text);
	}
	if (verdict->unchecked)
		fprintf(out,
			"%s %s were not checked: there is no second opinion where %s alone follows "
			"the code, or has known faults.\n",
			with_commas(verdict->unchecked).text,
			verdict->instructions || verdict->differs ? "more" : "instructions",
			verdict->library);
}

/* A verdict says nothing of loss, and two engines that decode nothing agree too. */
static enum exit_code judge_flow(struct session *session)
{
	struct auxflow_summary *summary =
		auxflow_count(session->capture, &session->arguments->options, &session->error);

	if (!summary)
		return report_error(&session->error);
	report_loss(summary);
	enum exit_code code = judge(summary, session->arguments, session->path);

	auxflow_summary_free(summary);
	return code;
}

static enum exit_code verify(struct session *session)
{
	struct auxflow_verdict verdict;
	enum exit_code code = judge_flow(session);

	if (code != EXIT_DONE)
		return code;
	session_show_progress(session, false);
	if (!auxflow_verify(session->capture, &session->options, &verdict, &session->error))
		return report_error(&session->error);
	progress_erase();
	print_verdict(&verdict, session->output.stream);
	return session_finish(session, verdict.differs ? EXIT_FOUND : EXIT_DONE);
}

const struct command verify_command = {
	.name = "verify",
	.operands = "[CAPTURE]",
	.summary = "check the fast engine against libipt or OpenCSD",
	.details = "Decode with the fast engine and with libipt or OpenCSD, and show the first\n"
		   "difference. The exit code is 3 if there is one.\n",
	.examples = "  auxflow verify --symfs sysroot perf.data\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER,
	.work = verify,
};
