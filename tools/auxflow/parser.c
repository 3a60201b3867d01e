#include "parser.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"
#include "values.h"

enum {
	CODE_OPERAND = 1,
	CODE_FIRST_LONG = 256, /* past the letters */
};

static int option_code(const struct option_spec *spec)
{
	return spec->letter ? spec->letter : CODE_FIRST_LONG + (int)(spec - option_specs);
}

static const struct option_spec *find_spec(int code)
{
	for (size_t i = 0; i < option_spec_count; i++)
		if (option_code(&option_specs[i]) == code)
			return &option_specs[i];
	return NULL;
}

static void describe_for_getopt(struct option *long_options, char *letters)
{
	/* Operands come in their place, and a missing value differs from an unknown option. */
	letters = stpcpy(letters, "-:");
	for (size_t i = 0; i < option_spec_count; i++) {
		const struct option_spec *spec = &option_specs[i];
		int value = spec->value_is_optional ? optional_argument
			    : spec->value           ? required_argument
						    : no_argument;

		long_options[i] = (struct option){ spec->name, value, NULL, option_code(spec) };
		if (spec->letter) {
			*letters++ = spec->letter;
			letters = stpcpy(letters, spec->value ? ":" : "");
		}
	}
	long_options[option_spec_count] = (struct option){ 0 };
}

static void report_unknown(const struct command *command, const char *word)
{
	word += strspn(word, "-");
	char *name = checked(strndup(word, strcspn(word, "=")));
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < option_spec_count; i++)
		if (command_takes(command, &option_specs[i]))
			suggestion_consider(&suggestion, option_specs[i].name);
	message("%s has no option --%s", command->name, name);
	if (suggestion.best)
		message_detail("did you mean --%s?", suggestion.best);
	free(name);
}

/* Acts on what getopt_long() returned for @word. */
static bool take_option(struct arguments *arguments, int code, const char *word)
{
	const struct command *command = arguments->command;
	const struct option_spec *spec = find_spec(code == '?' || code == ':' ? optopt : code);

	if (!spec && optopt)
		message("%s has no option -%c", command->name, optopt);
	else if (!spec)
		report_unknown(command, word);
	else if (!command_takes(command, spec))
		report_unknown(command, spec->name);
	else if (code == '?')
		message("--%s takes no value", spec->name);
	else if (code == ':' || (spec->value && optarg && !*optarg))
		message("--%s needs a value: --%s=%s", spec->name, spec->name, spec->value);
	else if (spec->apply)
		return spec->apply(arguments, optarg);
	else
		return *(bool *)((char *)arguments + spec->flag) = true;
	return false;
}

static bool check_together(const struct arguments *arguments)
{
	const struct command *command = arguments->command;
	struct auxflow_error error;

	for (size_t i = 0; i < arguments->operands.count; i++) {
		if (!*arguments->operands.items[i]) {
			message("an input's name is empty");
			return false;
		}
	}
	if (command->option_groups & OPTIONS_CAPTURE && arguments->operands.count > 1) {
		message("%s takes one capture, but got both '%s' and '%s'", command->name,
			arguments->operands.items[0], arguments->operands.items[1]);
		return false;
	}
	if (command->writes_folder && !arguments->output_path) {
		message("%s needs a folder to make: -o DIR", command->name);
		return false;
	}
	if (!auxflow_output_check(&arguments->output, &error)) {
		message("%s", error.message);
		return false;
	}
	return true;
}

bool parse_arguments(const struct command *command, int argc, char **argv,
		     struct arguments *arguments)
{
	struct option long_options[option_spec_count + 1];
	char letters[2 * option_spec_count + sizeof "-:"];
	struct strings *operands = &arguments->operands;

	*arguments = (struct arguments){
		.command = command,
		.input.size = sizeof arguments->input,
		.options.size = sizeof arguments->options,
		.output.size = sizeof arguments->output,
		.batch = { .shard_count = 1, .code_megabytes = 512 },
	};
	describe_for_getopt(long_options, letters);
	for (int code; (code = getopt_long(argc, argv, letters, long_options, NULL)) != -1;) {
		if (code == CODE_OPERAND)
			append(operands->items, operands->count, optarg);
		else if (!take_option(arguments, code, argv[optind - 1]))
			return false;
	}
	for (int i = optind; i < argc; i++)
		append(operands->items, operands->count, argv[i]);
	return arguments->help || ((!command->take_operands || command->take_operands(arguments)) &&
				   check_together(arguments));
}

void arguments_free(struct arguments *arguments)
{
	free(arguments->operands.items);
	free(arguments->symfs.items);
	free((void *)arguments->input.images);
	free((void *)arguments->input.trace_ids.ids);
	free(arguments->batch.lists.items);
	free((void *)arguments->options.tids.ids);
	free((void *)arguments->options.pids.ids);
	free((void *)arguments->options.cpus.ids);
	free((void *)arguments->options.comms);
}

void print_option_help(const struct option_spec *spec, FILE *out)
{
	const int help_column = 26;
	int width = spec->letter ? fprintf(out, "  -%c, --%s", spec->letter, spec->name)
				 : fprintf(out, "      --%s", spec->name);

	if (spec->value)
		width += fprintf(out, spec->value_is_optional ? "[=%s]" : " %s", spec->value);
	fprintf(out, "%*s%s\n", help_column - width, "", spec->help);
}

void print_command_help(const struct command *command, FILE *out)
{
	fprintf(out, "Usage: auxflow %s [OPTIONS] %s\n\n%s\nOptions:\n", command->name,
		command->operands, command->details);
	for (size_t i = 0; i < option_spec_count; i++)
		if (command_takes(command, &option_specs[i]))
			print_option_help(&option_specs[i], out);
	fprintf(out, "\nExamples:\n%s", command->examples);
}
