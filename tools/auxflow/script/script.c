#include "outcome.h"
#include "perf_options.h"
#include "session.h"

static enum exit_code write_text(struct session *session)
{
	const struct arguments *arguments = session->arguments;
	struct auxflow_summary *summary =
		auxflow_script(session->capture, &session->options, &arguments->script,
			       fileno(session->output.stream), &session->error);

	if (!summary)
		return session_fail(session);
	report_loss(summary);
	enum exit_code code = judge(summary, arguments, session->path);

	auxflow_summary_free(summary);
	return code == EXIT_FAILED ? code : session_finish(session, code);
}

static enum exit_code show_help(void)
{
	printf("Usage: auxflow script [OPTIONS]\n\n%s\nOptions:\n", script_command.details);
	print_perf_options(stdout);
	printf("\nExamples:\n%s", script_command.examples);
	return finish_printing();
}

static enum exit_code run(int argc, char **argv)
{
	struct arguments arguments = { .command = &script_command,
				       .options.size = sizeof arguments.options,
				       .input.size = sizeof arguments.input,
				       .script.size = sizeof arguments.script };
	enum exit_code code = EXIT_USAGE;

	if (!parse_perf_options(argc, argv, &arguments))
		message_detail("see 'auxflow script --help'");
	else
		code = arguments.help ? show_help() : run_session(&arguments);
	perf_options_free(&arguments);
	return code;
}

const struct command script_command = {
	.name = "script",
	.summary = "the flow as perf script prints it, with its options",
	.details = "Write the flow as perf script does. The letters of --itrace are\n"
		   "  iN  an instruction every N: Ni, Nt, Nms, Nus or Nns    b  branches\n"
		   "  gN  with a call chain    lN  with the last branches    c  calls\n"
		   "  sN  skip N events        p   power and psb  e  errors  r  returns\n"
		   "  w   ptwrite              x   transactions   o  PEBS samples\n"
		   "The fields are comm,tid,pid,time,cpu,event,period,flags,ip,addr,sym,symoff,\n"
		   "dso,srcline,insn,insnlen,brstack,brstacksym,brstackoff,callindent,synth,ipc.\n",
	.examples = "  auxflow script --ns --itrace=b -F +flags\n"
		    "  auxflow script --call-ret-trace -i perf.data\n"
		    "  auxflow script --itrace=i100usg | stackcollapse-perf.pl\n",
	.work = write_text,
	.main = run,
};
