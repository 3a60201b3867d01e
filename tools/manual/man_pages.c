#include <string.h>

#include "help.h"
#include "options.h"
#include "writers.h"

/* So that a command which is copied from the page still runs. */
static void put_text(const char *text, size_t length, FILE *out)
{
	for (size_t i = 0; i < length; i++) {
		if (text[i] == '-')
			fputs("\\-", out);
		else if (text[i] == '\'')
			fputs("\\(aq", out);
		else if (text[i] == '\\')
			fputs("\\e", out);
		else
			fputc(text[i], out);
	}
}

static void put(const char *before, const char *text, const char *after, FILE *out)
{
	fputs(before, out);
	put_text(text, strlen(text), out);
	fputs(after, out);
}

/* Indented lines keep their layout, and the others are filled. */
static void put_lines(const char *text, FILE *out)
{
	bool literal = false;

	for (size_t length; *text; text += length) {
		length = strcspn(text, "\n") + 1;
		if (literal != (*text == ' '))
			fputs(literal ? ".fi\n" : ".nf\n", out);
		literal = *text == ' ';
		fputs("\\&", out);
		put_text(text, length, out);
	}
	fputs(literal ? ".fi\n" : "", out);
}

static void put_option(const struct option_spec *spec, FILE *out)
{
	choice_names *choices = option_meaning(spec)->choices;

	fputs(".TP\n", out);
	if (spec->letter)
		fprintf(out, "\\fB\\-%c\\fR, ", spec->letter);
	put("\\fB\\-\\-", spec->name, "\\fR", out);
	if (spec->value && spec->value_is_optional)
		put("[=\\fI", spec->value, "\\fR]", out);
	else if (spec->value)
		put(" \\fI", spec->value, "\\fR", out);
	put("\n\\&", spec->help, "\n", out);
	/* A short list is in the help already. */
	if (!choices || strstr(spec->help, choices(0)))
		return;
	for (size_t i = 0; choices(i); i++)
		put(i ? ", " : "(", choices(i), choices(i + 1) ? "" : ")\n", out);
}

static void put_command(const struct command *command, FILE *out)
{
	put("auxflow\\-", command->name, " \\- ", out);
	put("", command->summary, "\n.SH SYNOPSIS\n", out);
	put(".B auxflow ", command->name, "\n[OPTIONS]", out);
	put(command->operands ? " " : "", command->operands ?: "", "\n.SH DESCRIPTION\n", out);
	put_lines(command->details, out);
	fputs(".SH OPTIONS\n", out);
	for (const struct option_spec *spec = NULL; (spec = next_option(command, spec));)
		put_option(spec, out);
	fputs(".SH EXAMPLES\n", out);
	put_lines(command->examples, out);
	fputs(".SH SEE ALSO\n.BR auxflow (1)\n", out);
}

static void put_overview(FILE *out)
{
	fputs("auxflow \\- decode hardware trace\n"
	      ".SH SYNOPSIS\n.B auxflow\nCOMMAND [OPTIONS] [CAPTURE]\n.br\n"
	      ".B auxflow \\-\\-version\n.SH DESCRIPTION\n",
	      out);
	put_lines(help_purpose, out);
	fputs(".PP\n", out);
	put_lines(help_capture, out);
	fputs(".SH COMMANDS\n", out);
	for (const struct command *const *command = commands; *command; command++) {
		put(".TP\n.BR auxflow\\-", (*command)->name, " (1)\n", out);
		put("", (*command)->summary, "\n", out);
	}
	fputs(".SH EXIT STATUS\n", out);
	put_lines(help_exit_codes, out);
	fputs(".SH ENVIRONMENT\n"
	      ".TP\n.B PERF_BUILDID_DIR\nperf's cache of code files; the default is ~/.debug\n"
	      ".TP\n.B DEBUGINFOD_URLS\nservers to ask for code and debug files\n"
	      ".SH EXAMPLES\n",
	      out);
	put_lines(help_examples, out);
	fputs(".SH SEE ALSO\n.BR auxflow\\-perf (1),\n.BR perf\\-record (1),\n"
	      ".BR perf\\-intel\\-pt (1)\n.PP\n"
	      "The whole manual is in share/doc/auxflow, under /usr or the prefix of the "
	      "install.\n",
	      out);
}

void write_man_page(const struct command *command, FILE *out)
{
	fprintf(out, ".TH auxflow%s%s 1 \"\" \"auxflow %s\"\n.nh\n.ad l\n.SH NAME\n",
		command ? "-" : "", command ? command->name : "", auxflow_version());
	if (command)
		put_command(command, out);
	else
		put_overview(out);
}
