#include <string.h>

#include "outcome.h"
#include "session.h"

/* The session opens the first capture. */
static bool take_captures(struct arguments *arguments)
{
	struct strings *operands = &arguments->operands;

	if (operands->count != 2) {
		message("diff takes two captures, BEFORE and AFTER, but got %zu", operands->count);
		return false;
	}
	if (!strcmp(operands->items[0], "-") && !strcmp(operands->items[1], "-")) {
		message("standard input can be only one of the captures");
		return false;
	}
	if (arguments->json && arguments->flame_graph) {
		message("--flamegraph writes HTML, so it does not go with --json; leave one out");
		return false;
	}
	arguments->other_capture = operands->items[--operands->count];
	arguments->output.format =
		arguments->flame_graph ? AUXFLOW_FORMAT_FLAMEGRAPH : AUXFLOW_FORMAT_FLOW;
	arguments->output.syntax = arguments->json ? AUXFLOW_JSON : AUXFLOW_TEXT;
	return true;
}

static enum exit_code compare(struct session *session)
{
	const struct arguments *arguments = session->arguments;
	const char *paths[] = { session->path, arguments->other_capture };
	struct auxflow_summary *summaries[2];
	enum exit_code code = EXIT_DONE;

	session_show_progress(session, false);
	if (!auxflow_diff(session->capture, session->other_capture, &session->options,
			  &arguments->output, fileno(session->output.stream), summaries,
			  &session->error))
		return session_fail(session);
	for (size_t i = 0; i < ARRAY_COUNT(summaries); i++) {
		if (count_gaps(summaries[i]->gaps, ALL_CAUSES))
			message("%s lacks what ran in its gaps, which can look like a change:",
				paths[i]);
		report_loss(summaries[i]);

		enum exit_code own = judge(summaries[i], arguments, paths[i]);

		code = code == EXIT_FAILED || own == EXIT_DONE ? code : own;
		auxflow_summary_free(summaries[i]);
	}
	return code == EXIT_FAILED ? code : session_finish(session, code);
}

const struct command diff_command = {
	.name = "diff",
	.operands = "BEFORE AFTER",
	.summary = "what changed between two runs or builds",
	.details = "Compare the instructions of each function in two captures. Functions are\n"
		   "matched by name, so the captures can be of two builds. With --function, also\n"
		   "find the first call and source line at which that function's flows part.\n",
	.examples = "  auxflow diff before.data after.data\n"
		    "  auxflow diff good.data bad.data --function handle_request\n"
		    "  auxflow diff before.data after.data --flamegraph -o change.html\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER |
			 OPTIONS_DECODING | OPTIONS_STACKS | OPTIONS_JSON | OPTIONS_DIFF,
	.prepare = take_captures,
	.work = compare,
};
