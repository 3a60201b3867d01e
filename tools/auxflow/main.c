#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "command.h"
#include "output_file.h"
#include "parser.h"
#include "session.h"
#include "values.h"

static const struct command *const commands[] = {
	&info_command,   &decode_command,  &stats_command,   &verify_command,
	&dump_command,   &convert_command, &pack_command,    &script_command,
	&export_command, &merge_command,   &latency_command,
};

static void print_overview(FILE *out)
{
	fputs("Usage: auxflow COMMAND [OPTIONS] [CAPTURE]\n\n"
	      "Decode Intel PT and Arm CoreSight trace to the exact instruction flow.\n\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_COUNT(commands); i++)
		fprintf(out, "  %-9s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\nCAPTURE is a perf.data file or directory, an OpenCSD snapshot directory, or -\n"
	      "for standard input. The default is perf.data.\n\n"
	      "Exit codes: 0 done, though trace may have been lost; 1 nothing could be decoded\n"
	      "or written; 2 wrong usage; 3 --strict or verify found something.\n\n"
	      "'auxflow COMMAND --help' has options and examples. Also: auxflow --version\n",
	      out);
}

/* NULL after a message. */
static const struct command *find_command(const char *name)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < ARRAY_COUNT(commands); i++) {
		if (strcmp(name, commands[i]->name) == 0)
			return commands[i];
		suggestion_consider(&suggestion, commands[i]->name);
	}
	message("'%s' is not a command", name);
	if (suggestion.best)
		message_detail("did you mean 'auxflow %s'?", suggestion.best);
	else if (access(name, F_OK) == 0)
		message_detail("did you mean 'auxflow stats %s'?", name);
	else
		message_detail("the command comes first; 'auxflow --help' lists them");
	return NULL;
}

static enum exit_code show_help(const struct command *command)
{
	if (command)
		print_command_help(command, stdout);
	else
		print_overview(stdout);
	return finish_printing();
}

static void warn_about_symfs(const struct strings *symfs)
{
	for (size_t i = 0; i < symfs->count; i++) {
		struct stat status;

		if (stat(symfs->items[i], &status) != 0 || !S_ISDIR(status.st_mode))
			message("warning: --symfs %s is not a folder", symfs->items[i]);
	}
}

static enum exit_code execute(const struct arguments *arguments)
{
	const struct command *command = arguments->command;

	warn_about_symfs(&arguments->symfs);
	return command->run ? command->run(arguments) : run_session(arguments);
}

static enum exit_code run_command(const struct command *command, int argc, char **argv)
{
	struct arguments arguments;
	enum exit_code code = EXIT_USAGE;

	if (!parse_arguments(command, argc, argv, &arguments))
		message_detail("see 'auxflow %s --help'", command->name);
	else
		code = arguments.help ? show_help(command) : execute(&arguments);
	arguments_free(&arguments);
	return code;
}

static enum exit_code run(int argc, char **argv)
{
	if (argc == 0) {
		print_overview(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[0], "--version") == 0) {
		printf("auxflow %s\n", auxflow_version());
		return finish_printing();
	}
	bool help = strcmp(argv[0], "help") == 0 || strcmp(argv[0], "--help") == 0 ||
		    strcmp(argv[0], "-h") == 0;

	if (help && argc == 1)
		return show_help(NULL);
	const struct command *command = find_command(argv[help ? 1 : 0]);

	if (!command)
		return EXIT_USAGE;
	if (command->main)
		return help ? command->main(2, (char *[]){ argv[1], "--help", NULL })
			    : command->main(argc, argv);
	return help ? show_help(command) : run_command(command, argc, argv);
}

int main(int argc, char **argv)
{
	/* A closed pipe or a size limit then fails the write, and partial files get removed. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return (int)run(argc - 1, argv + 1);
}
