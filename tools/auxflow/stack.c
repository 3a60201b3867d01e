#include <string.h>

#include "session.h"

/* The library takes a time as the end of its filter. */
static bool take_point(struct arguments *arguments)
{
	struct auxflow_options *options = &arguments->options;
	const char *at = arguments->output.at;
	struct time_value time;
	uint64_t duration;

	arguments->output.format = AUXFLOW_FORMAT_STACK;
	arguments->output.syntax = arguments->json ? AUXFLOW_JSON : AUXFLOW_TEXT;
	if (arguments->operands.count == 2 && !auxflow_is_capture(arguments->operands.items[1])) {
		message("stack takes one capture; for a place in it, write --at %s",
			arguments->operands.items[1]);
		return false;
	}
	if (at && is_duration(at, &duration)) {
		message("a time from the start of the trace begins with +, as in --at +%s", at);
		return false;
	}
	if (!at || (at[0] != '+' && at[strspn(at, "0123456789.")]))
		return true;
	if (!is_time(at, &time) || (!time.nanoseconds && !time.is_relative)) {
		message("--at takes a time in seconds as printed, or from the start of the trace, "
			"as in +2.5ms; '%s' is neither",
			at);
		return false;
	}
	if (options->time_end || options->end_is_relative) {
		message("--at %s is the end of the time, so --time cannot have another; leave one "
			"out",
			at);
		return false;
	}
	options->time_end = time.nanoseconds;
	options->end_is_relative = time.is_relative;
	arguments->output.at = NULL;
	return true;
}

const struct command stack_command = {
	.name = "stack",
	.operands = "[CAPTURE]",
	.summary = "each thread's backtrace: at a crash, a time or a line",
	.details =
		"Show each thread's call stack where its trace ends. After a fatal signal, that\n"
		"is the place of the fault, and its thread comes first. With --at, it is the\n"
		"stack at a time, or when the thread last reached a function or a source line.\n",
	.examples = "  auxflow stack perf.data\n"
		    "  auxflow stack --at +2.5ms --comm server\n"
		    "  auxflow stack --at parser.c:120 --json\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER |
			 OPTIONS_DECODING | OPTIONS_STACKS | OPTIONS_JSON | OPTIONS_BACKTRACE,
	.prepare = take_point,
	.work = session_export,
};
