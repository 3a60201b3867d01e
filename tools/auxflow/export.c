#include "export.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "output_file.h"
#include "session.h"
#include "values.h"

/* ---- Options ---- */

bool set_export_format(struct arguments *arguments, char *value)
{
	const char *names[AUXFLOW_FORMAT_COUNT];

	for (enum auxflow_format format = 0; format < AUXFLOW_FORMAT_COUNT; format++)
		names[format] = auxflow_format_name(format);
	int choice = parse_choice("the format", value, names, ARRAY_COUNT(names));

	arguments->output.format = (enum auxflow_format)choice;
	return choice >= 0;
}

bool set_binary(struct arguments *arguments, char *value)
{
	arguments->output.binary = value;
	return true;
}

static bool set_either(const char *option, const char *value, const char *no, const char *yes,
		       bool *flag)
{
	int choice = parse_choice(option, value, (const char *const[]){ no, yes }, 2);

	*flag = choice > 0;
	return choice >= 0;
}

bool set_autofdo_base(struct arguments *arguments, char *value)
{
	return set_either("--autofdo-base", value, "file", "load",
			  &arguments->output.from_load_base);
}

bool set_weight(struct arguments *arguments, char *value)
{
	return set_either("--weight", value, "instructions", "time", &arguments->output.by_time);
}

bool set_min_duration(struct arguments *arguments, char *value)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	char *unit;
	double duration = strtod(value, &unit);

	for (size_t i = 0; unit > value && i < ARRAY_COUNT(units); i++) {
		if (strcmp(unit, units[i]) == 0 && duration >= 0 && duration < 1e18) {
			arguments->output.min_duration = (uint64_t)duration;
			return true;
		}
		duration *= 1000;
	}
	message("--min-duration takes a number with ns, us, ms or s, not '%s'", value);
	return false;
}

/* ---- export ---- */

static bool take_format(struct arguments *arguments)
{
	struct strings *operands = &arguments->operands;

	if (!operands->count) {
		message("export needs a format");
		return false;
	}
	char *name = (char *)operands->items[0];

	memmove(operands->items, operands->items + 1, --operands->count * sizeof *operands->items);
	return set_export_format(arguments, name);
}

static enum exit_code check_and_export(struct session *session)
{
	enum auxflow_format format = session->arguments->output.format;

	if ((format != AUXFLOW_FORMAT_DRCOV && format != AUXFLOW_FORMAT_PERFETTO) ||
	    !isatty(fileno(session->output.stream)))
		return write_export(session);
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
		   "  perfetto                      a timeline of calls, for ui.perfetto.dev\n",
	.examples = "  auxflow export llvm-profgen --binary ./server -o server.profgen\n"
		    "  auxflow export flamegraph --weight time -o flames.html\n"
		    "  auxflow export perfetto --function handle --min-duration 1us -o calls.fxt\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER |
			 OPTIONS_DECODING | OPTIONS_EXPORT,
	.take_operands = take_format,
	.work = check_and_export,
};

/* ---- latency ---- */

static bool take_function(struct arguments *arguments)
{
	arguments->output.format = AUXFLOW_FORMAT_LATENCY;
	if (arguments->operands.count == 2)
		arguments->options.function =
			arguments->operands.items[--arguments->operands.count];
	return true;
}

const struct command latency_command = {
	.name = "latency",
	.operands = "[CAPTURE [FUNCTION]]",
	.summary = "how long the calls of each function took",
	.details =
		"For each function: its calls, and the minimum, median, 99th percentile and\n"
		"maximum of their time and instructions. For one FUNCTION: a histogram, and the\n"
		"call tree of its slowest call beside that of a typical one.\n",
	.examples = "  auxflow latency perf.data | head -20\n"
		    "  auxflow latency perf.data handle_request\n",
	.option_groups =
		OPTIONS_CAPTURE | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER | OPTIONS_DECODING,
	.take_operands = take_function,
	.work = write_export,
};

/* ---- merge ---- */

static enum exit_code merge(const struct arguments *arguments)
{
	struct output_file file;
	struct auxflow_error error;

	output_files_guard();
	if (!output_file_open(&file, arguments->output_path, &error))
		return report_error(&error);
	if (auxflow_merge(arguments->operands.items, arguments->operands.count, fileno(file.stream),
			  &error))
		return output_file_commit(&file, &error) ? EXIT_DONE : report_error(&error);
	output_file_discard(&file);
	return report_error(&error);
}

const struct command merge_command = {
	.name = "merge",
	.operands = "PROFILE... -o FILE",
	.summary = "add up compiler profiles",
	.details =
		"Add up autofdo, llvm-profgen or bolt profiles from 'auxflow export'. They must\n"
		"be for one build, which is checked except for llvm-profgen.\n",
	.examples = "  auxflow merge profiles/*.bolt -o all.bolt\n",
	.option_groups = OPTIONS_OUTPUT,
	.run = merge,
};
