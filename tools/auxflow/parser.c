#include "parser.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "options.h"
#include "values.h"

enum {
	CODE_OPERAND = 1,
	CODE_FIRST_LONG = 256, /* past the letters */
};

static int option_code(const struct command *command, const struct option_spec *spec)
{
	return spec->letter ?: CODE_FIRST_LONG + (int)(spec - options_of(command));
}

static const struct option_spec *find_spec(const struct command *command, int code)
{
	for (const struct option_spec *spec = options_of(command); spec->name; spec++)
		if (option_code(command, spec) == code)
			return spec;
	return NULL;
}

/* Whether @spec is another command's, and this one has its own option of that name. */
static bool is_shadowed(const struct command *command, const struct option_spec *spec)
{
	for (const struct option_spec *own = NULL;
	     !command_takes(command, spec) && (own = next_option(command, own));)
		if (strcmp(own->name, spec->name) == 0)
			return true;
	return false;
}

/* It gets the whole table, so that another command's --cpu is not taken for --cpu-model. */
static void describe_for_getopt(const struct command *command, struct option *long_options,
				char *letters)
{
	/* Operands come in their place, and a missing value differs from an unknown option. */
	letters = stpcpy(letters, "-:");
	for (const struct option_spec *spec = options_of(command); spec->name; spec++) {
		int value = spec->value_is_optional ? optional_argument
			    : spec->value           ? required_argument
						    : no_argument;

		if (is_shadowed(command, spec))
			continue;
		*long_options++ =
			(struct option){ spec->name, value, NULL, option_code(command, spec) };
		if (spec->letter) {
			*letters++ = spec->letter;
			letters = stpcpy(letters, spec->value ? ":" : "");
		}
	}
	*long_options = (struct option){ 0 };
}

/* @word is as typed. @letter is the one in it that is no option, or 0 for a long option. */
static void report_unknown(const struct command *command, const char *word, char letter)
{
	char *option = checked(strndup(word, strcspn(word, "=")));
	const char short_option[] = { '-', letter, '\0' };
	const char *refused = letter ? short_option : option;
	struct suggestion suggestion = { .typed = option + strspn(option, "-") };

	for (const struct option_spec *spec = NULL; (spec = next_option(command, spec));) {
		suggestion_consider(&suggestion, spec->name);
		if (spec->mistaken_as && strcmp(spec->mistaken_as, refused) == 0)
			suggestion = (struct suggestion){ suggestion.typed, spec->name, 0 };
	}
	if (!command->refuse || !command->refuse(refused, suggestion.best)) {
		message("%s has no option %s", command->name, refused);
		if (suggestion.best)
			message_detail("did you mean --%s?", suggestion.best);
	}
	free(option);
}

static bool apply(const struct option_spec *spec, struct arguments *arguments)
{
	if (spec->group & (OPTIONS_CAPTURE | OPTIONS_CODE) && !spec->letter) {
		add_shell_word(&arguments->input_words, "--", spec->name);
		if (spec->value)
			add_shell_word(&arguments->input_words, "", optarg);
	}
	if (spec->flag)
		*(bool *)((char *)arguments + spec->flag) = true;
	return !spec->apply || spec->apply(arguments, optarg);
}

/* @earlier is a copy of the value that @spec had last, or NULL, and becomes one of `optarg`. */
static bool check_repetition(const struct option_spec *spec, char **earlier)
{
	enum repetition again = option_meaning(spec)->again;

	if (!spec->value || !optarg || again == ADDS || (*earlier && strcmp(*earlier, optarg) == 0))
		return true;
	if (*earlier && again == IS_REFUSED) {
		message("--%s takes one value, but got both '%s' and '%s'; run auxflow once for "
			"each",
			spec->name, *earlier, optarg);
		return false;
	}
	if (*earlier)
		message("warning: --%s is given twice, so '%s' replaces '%s'", spec->name, optarg,
			*earlier);
	free(*earlier);
	*earlier = checked(strdup(optarg));
	return true;
}

/* Such as -json, which getopt_long() takes for -j and a value. */
static bool lacks_a_dash(const struct command *command, const char *word)
{
	for (const struct option_spec *spec = NULL; (spec = next_option(command, spec));)
		if (strcmp(word + 1, spec->name) == 0)
			return true;
	return false;
}

/* Acts on what getopt_long() returned for @word. @values has a place for each option. */
static bool take_option(struct arguments *arguments, int code, const char *word, char **values)
{
	const struct command *command = arguments->command;
	int option = code == '?' || code == ':' ? optopt : code;
	const struct option_spec *spec = find_spec(command, option);

	if (lacks_a_dash(command, word))
		message("%s has no option %s; did you mean -%s?", command->name, word, word);
	else if (!spec || !command_takes(command, spec))
		report_unknown(command, word, (char)(word[1] == '-' ? 0 : option));
	else if (code == '?')
		message("--%s takes no value", spec->name);
	else if (code == ':' || (spec->value && optarg && !*optarg && !spec->value_may_be_empty))
		message("--%s needs a value: --%s=%s", spec->name, spec->name, spec->value);
	else
		return check_repetition(spec, &values[spec - options_of(command)]) &&
		       apply(option_meaning(spec), arguments);
	return false;
}

/* Whether @word was meant as the value of @spec, an option that needs = before its value. */
static bool is_stray_value(const struct command *command, const struct option_spec *spec,
			   const char *word)
{
	choice_names *choices = option_meaning(spec)->choices;
	size_t length = strcspn(word, ",");

	if (access(word, F_OK) == 0)
		return false;
	for (size_t i = 0; choices && choices(i); i++)
		if (strlen(choices(i)) == length && strncmp(word, choices(i), length) == 0)
			return true;
	return !command->operands;
}

/* @previous is the option just before it, if that was given no value. */
static bool take_operand(struct arguments *arguments, const char *word,
			 const struct option_spec *previous)
{
	const struct command *command = arguments->command;

	if (previous && previous->value_is_optional && is_stray_value(command, previous, word)) {
		message("--%s needs = before its value: --%s=%s", previous->name, previous->name,
			word);
		return false;
	}
	if (!command->operands) {
		command->refuse(word, false);
		return false;
	}
	append(arguments->operands.items, arguments->operands.count, word);
	return true;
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
	if (!command->run && arguments->operands.count > 1) {
		message("%s takes one capture, but got both '%s' and '%s'", command->name,
			arguments->operands.items[0], arguments->operands.items[1]);
		return false;
	}
	if (!arguments->other_capture && !auxflow_output_check(&arguments->output, &error)) {
		message("%s", error.message);
		return false;
	}
	return true;
}

bool parse_arguments(const struct command *command, int argc, char **argv,
		     struct arguments *arguments)
{
	size_t count = 0;

	while (options_of(command)[count].name)
		count++;
	struct option long_options[count + 1];
	char letters[2 * count + sizeof "-:"];
	char **values = checked(calloc(count + 1, sizeof *values));
	bool is_valid = true;

	*arguments = (struct arguments){
		.command = command,
		.input.size = sizeof arguments->input,
		.options.size = sizeof arguments->options,
		.output.size = sizeof arguments->output,
		.script.size = sizeof arguments->script,
		.tally.size = sizeof arguments->tally,
		.batch = { .shard_count = 1, .code_megabytes = 512 },
	};
	describe_for_getopt(command, long_options, letters);
	for (const struct option_spec *previous = NULL; is_valid;) {
		const char *word = argv[optind];
		int code = getopt_long(argc, argv, letters, long_options, NULL);

		if (code == -1)
			break;
		is_valid = code == CODE_OPERAND ? take_operand(arguments, word, previous)
						: take_option(arguments, code, word, values);
		previous = optarg ? NULL : find_spec(command, code);
	}
	for (size_t i = 0; i < count; i++)
		free(values[i]);
	free((void *)values);
	if (!is_valid)
		return false;
	for (int i = optind; i < argc; i++)
		if (!take_operand(arguments, argv[i], NULL))
			return false;
	return arguments->help ||
	       ((!command->prepare || command->prepare(arguments)) && check_together(arguments));
}

void arguments_free(struct arguments *arguments)
{
	free(arguments->operands.items);
	free(arguments->symfs.items);
	free(arguments->input_words);
	free(arguments->source_folders.items);
	free((void *)arguments->input.images);
	free((void *)arguments->input.trace_ids.ids);
	free(arguments->batch.lists.items);
	free((void *)arguments->options.tids.ids);
	free((void *)arguments->options.pids.ids);
	free((void *)arguments->options.cpus.ids);
	free((void *)arguments->options.comms);
	free((void *)arguments->script.itrace);
	free((void *)arguments->script.fields);
}
