#include <unistd.h>

#include "export.h"
#include "outcome.h"
#include "session.h"

enum exit_code write_export(struct session *session)
{
	const struct arguments *arguments = session->arguments;
	int fd = fileno(session->output.stream);

	if (arguments->output.compress && isatty(fd)) {
		message("--compress does not write to a terminal; add -o FILE");
		return EXIT_USAGE;
	}
	session_show_progress(session, true);
	struct auxflow_summary *summary = auxflow_export(session->capture, &session->options,
							 &arguments->output, fd, &session->error);
	if (!summary)
		return session_fail(session);
	report_loss(summary);
	enum exit_code code = judge(summary, arguments, session->path);

	auxflow_summary_free(summary);
	return code == EXIT_FAILED ? code : session_finish(session, code);
}

const struct command decode_command = {
	.name = "decode",
	.operands = "[CAPTURE]",
	.summary = "the flow as text",
	.details = "Write the flow as text, in time order. Lines that are not flow, such as gaps,\n"
		   "start with #. A LIST has commas between its items. The fields are\n"
		   "time,cpu,pid,tid,comm,ip,to,kind,sym,to_sym,dso,src,bytes,asm.\n",
	.examples =
		"  auxflow decode perf.data | less\n"
		"  auxflow decode --show calls --function parse_request\n"
		"  auxflow decode --last 200 --comm server      # what led up to a crash\n"
		"  auxflow decode --show instructions --fields tid,ip,sym --time 5000.25,5000.5\n"
		"  auxflow decode --symfs sysroot --format csv --compress -o flow.csv.zst\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER |
			 OPTIONS_DECODING | OPTIONS_TEXT,
	.work = write_export,
};
