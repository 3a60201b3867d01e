/* The commands that show a capture without decoding it. */
#include "session.h"

static enum exit_code describe(struct session *session)
{
	enum auxflow_syntax syntax = session->arguments->json ? AUXFLOW_JSON : AUXFLOW_TEXT;

	if (auxflow_describe(session->capture, syntax, session->output.stream, &session->error))
		return session_finish(session, EXIT_DONE);
	return session_fail(session);
}

const struct command info_command = {
	.name = "info",
	.operands = "[CAPTURE]",
	.summary = "what was recorded, and which code files it needs",
	.details = "Show what was recorded, and which code files it needs. Decodes nothing.\n",
	.examples = "  auxflow info perf.data\n"
		    "  auxflow info --symfs sysroot --json perf.data\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JSON,
	.work = describe,
};

static enum exit_code dump(struct session *session)
{
	if (auxflow_dump(session->capture, session->output.stream, &session->error))
		return session_finish(session, EXIT_DONE);
	return session_fail(session);
}

const struct command dump_command = {
	.name = "dump",
	.operands = "[CAPTURE]",
	.summary = "records and packets, with file offsets",
	.details = "List the records and trace packets with their file offsets, going on past\n"
		   "damage. A gap in the flow gives the offset to look for.\n",
	.examples = "  auxflow dump perf.data | less\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE,
	.work = dump,
};
