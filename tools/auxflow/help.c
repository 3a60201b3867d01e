#include "help.h"

#include "options.h"

const char help_purpose[] =
	"Decode Intel PT and Arm CoreSight trace to the exact instruction flow.\n";

const char help_capture[] =
	"CAPTURE is a perf.data file or directory, an OpenCSD snapshot directory, an\n"
	"lldb trace bundle, or - for standard input. The default is perf.data.\n";

const char help_exit_codes[] =
	"Exit codes: 0 done, though trace may have been lost; 1 nothing could be decoded\n"
	"or written; 2 wrong usage; 3 --strict or verify found something.\n";

const char help_examples[] = "  perf record -e intel_pt//u ls                # on Arm: cs_etm//u\n"
			     "  auxflow stats\n"
			     "  auxflow decode --show calls | less\n";

void print_overview(const struct command *const *commands, FILE *out)
{
	fprintf(out, "Usage: auxflow COMMAND [OPTIONS] [CAPTURE]\n\n%s\nCommands:\n", help_purpose);
	for (; *commands; commands++)
		fprintf(out, "  %-10s%s\n", (*commands)->name, (*commands)->summary);
	fprintf(out,
		"\n%s\n%s\nExamples:\n%s\n"
		"'auxflow COMMAND --help' has options and examples. Also: auxflow --version\n",
		help_capture, help_exit_codes, help_examples);
}

static void print_option_help(const struct option_spec *spec, FILE *out)
{
	const int help_column = 27;
	int width = spec->letter ? fprintf(out, "  -%c, --%s", spec->letter, spec->name)
				 : fprintf(out, "      --%s", spec->name);

	if (spec->value)
		width += fprintf(out, spec->value_is_optional ? "[=%s]" : " %s", spec->value);
	fprintf(out, "%*s%s\n", help_column - width, "", spec->help);
}

void print_command_help(const struct command *command, FILE *out)
{
	fprintf(out, "Usage: auxflow %s [OPTIONS]%s%s\n\n%s\nOptions:\n", command->name,
		command->operands ? " " : "", command->operands ?: "", command->details);
	for (const struct option_spec *spec = NULL; (spec = next_option(command, spec));)
		print_option_help(spec, out);
	fprintf(out, "\nExamples:\n%s", command->examples);
}
