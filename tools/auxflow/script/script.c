#include "perf_options.h"
#include "session.h"

static bool check(struct arguments *arguments)
{
	struct auxflow_error error;
	bool valid = auxflow_script_check(&arguments->script, &error);

	if (!valid)
		message("%s", error.message);
	return valid;
}

static enum exit_code write_text(struct session *session)
{
	struct auxflow_summary *summary =
		auxflow_script(session->capture, &session->options, &session->arguments->script,
			       fileno(session->output.stream), &session->error);

	if (!summary || !session->arguments->script.no_itrace)
		return session_finish_flow(session, summary);
	auxflow_summary_free(summary);
	return session_finish(session, EXIT_DONE);
}

const struct command script_command = {
	.name = "script",
	.summary = "the flow as perf script prints it, with its options",
	.details = "Write the flow as perf script does. The letters of --itrace are\n"
		   "  iN  an instruction every N: Ni, Nt, Nms, Nus or Nns    b  branches\n"
		   "  gN  with a call chain    lN  with the last branches    c  calls\n"
		   "  sN  skip N events        p   power and psb  e  errors  r  returns\n"
		   "  w   ptwrite              x   transactions   o  PEBS samples\n"
		   "  GN  call chains, and LN last branches, for samples     yN cycles\n"
		   "  I   Event Trace          f, m, t, a, M  SPE's cache, TLB and memory events\n"
		   "The fields are comm,tid,pid,time,cpu,event,period,flags,ip,addr,sym,symoff,\n"
		   "dso,srcline,insn,insnlen,brstack,brstacksym,brstackoff,callindent,synth,ipc,\n"
		   "weight,disasm,srccode,data_src,phys_addr.\n",
	.examples = "  auxflow script --ns --itrace=b -F +flags\n"
		    "  auxflow script --call-ret-trace -i perf.data\n"
		    "  auxflow script --itrace=i100usg | stackcollapse-perf.pl\n",
	.options = perf_options,
	.prepare = check,
	.refuse = refuse_perf_option,
	.work = write_text,
};
