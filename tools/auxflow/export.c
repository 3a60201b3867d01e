/* The commands that write the flow in another form: `export` and `latency`. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "export_each.h"
#include "export_options.h"
#include "session.h"

static bool take_format(struct arguments *arguments)
{
	struct strings *operands = &arguments->operands;

	if (!operands->count) {
		message("export needs a format");
		return false;
	}
	char *name = (char *)operands->items[0];

	memmove(operands->items, operands->items + 1, --operands->count * sizeof *operands->items);
	return set_export_format(arguments, name) &&
	       (!wants_each_binary(arguments) || prepare_for_each(arguments));
}

static enum exit_code check_and_export(struct session *session)
{
	enum auxflow_format format = session->arguments->output.format;

	if (wants_each_binary(session->arguments))
		return export_each_binary(session);
	if ((format != AUXFLOW_FORMAT_DRCOV && format != AUXFLOW_FORMAT_PERFETTO &&
	     format != AUXFLOW_FORMAT_PPROF) ||
	    !isatty(fileno(session->output.stream)))
		return session_export(session);
	message("%s is not text for a terminal; add -o FILE", auxflow_format_name(format));
	return EXIT_USAGE;
}

const struct command export_command = {
	.name = "export",
	.operands = "FORMAT [CAPTURE]",
	.summary = "a compiler profile, coverage, a flame graph or a timeline",
	.details = "Write the flow in the format of another tool. The formats are:\n"
		   "  autofdo, llvm-profgen, bolt   a profile of one binary, for its compiler\n"
		   "  lcov, drcov                   coverage of source lines, or of blocks\n"
		   "  folded, flamegraph            stacks with weights, as text or as HTML\n"
		   "  pprof, callgrind              stacks and source lines, for their viewers\n"
		   "  perfetto                      a timeline of calls, for ui.perfetto.dev\n",
	.examples = "  auxflow export llvm-profgen --binary ./server -o server.profgen\n"
		    "  auxflow export bolt --binary all -o profiles/\n"
		    "  auxflow export flamegraph --weight time -o flames.html\n"
		    "  auxflow export perfetto --function handle --min-duration 1us -o calls.fxt\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER |
			 OPTIONS_DECODING | OPTIONS_EXPORT,
	.first_operands = export_format_names,
	.prepare = take_format,
	.work = check_and_export,
};

/* Whether the only operand is a function of perf.data, and not a capture that was mistyped. */
static bool is_function(const char *word)
{
	return access(word, F_OK) != 0 && strcmp(word, "-") != 0 && !strchr(word, '/') &&
	       !strstr(word, ".data") && access("perf.data", F_OK) == 0;
}

static bool take_function(struct arguments *arguments)
{
	arguments->output.format = AUXFLOW_FORMAT_LATENCY;
	arguments->output.syntax = arguments->json ? AUXFLOW_JSON : AUXFLOW_TEXT;
	put_capture_first(&arguments->operands);
	if (arguments->operands.count == 2 ||
	    (arguments->operands.count == 1 && is_function(arguments->operands.items[0])))
		arguments->options.function =
			arguments->operands.items[--arguments->operands.count];

	const char *path = arguments->operands.count ? arguments->operands.items[0] : "perf.data";
	char *options = arguments->input_words, *words = NULL;

	add_shell_word(&words, path[0] == '-' && path[1] ? "./" : "", path);
	arguments->output.capture_words = arguments->input_words =
		format_string("%s%s", words + 1, options ?: "");
	free(words);
	free(options);
	return true;
}

static bool refuse(const char *word, bool is_close_to_option)
{
	(void)is_close_to_option;
	if (strcmp(word, "--function") != 0)
		return false;
	message("latency takes its function without an option: auxflow latency CAPTURE FUNCTION");
	return true;
}

const struct command latency_command = {
	.name = "latency",
	.operands = "[CAPTURE] [FUNCTION]",
	.summary = "how long the calls of each function took",
	.details = "For each function: its calls, and the minimum, median, 99th percentile and\n"
		   "maximum of their time and instructions. For one FUNCTION: a histogram, its\n"
		   "slowest calls, and the call tree of the first beside that of a typical one.\n"
		   "Time counts on and off the CPU; self is on the CPU and not in a callee.\n",
	.examples = "  auxflow latency perf.data --rank self --top 20\n"
		    "  auxflow latency perf.data handle_request\n"
		    "  auxflow latency perf.data handle_request --rank cpu --top 100 --json\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER |
			 OPTIONS_DECODING | OPTIONS_STACKS | OPTIONS_JSON | OPTIONS_LATENCY,
	.prepare = take_function,
	.refuse = refuse,
	.work = session_export,
};
