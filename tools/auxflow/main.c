#include <string.h>
#include <unistd.h>

#include "commands.h"
#include "help.h"
#include "output_file.h"

/* NULL after a message. */
static const struct command *find_command(const char *name)
{
	struct suggestion suggestion = { .typed = name };

	for (const struct command *const *command = commands; *command; command++) {
		if (strcmp(name, (*command)->name) == 0)
			return *command;
		suggestion_consider(&suggestion, (*command)->name);
	}
	suggestion_consider(&suggestion, "--help");
	suggestion_consider(&suggestion, "--version");
	message("'%s' is not a command", name);
	if (strcmp(name, "record") == 0)
		message_detail("record with perf, as in 'perf record -e intel_pt//u PROGRAM' or "
			       "'perf record -e cs_etm//u PROGRAM'");
	else if (strcmp(name, "report") == 0)
		message_detail("'auxflow stats' has the hottest functions");
	else if (suggestion.best)
		message_detail("did you mean 'auxflow %s'?", suggestion.best);
	else if (access(name, F_OK) == 0)
		message_detail("did you mean 'auxflow stats %s'?", name);
	else
		message_detail("the command comes first; 'auxflow --help' lists them");
	return NULL;
}

static enum exit_code run(int argc, char **argv)
{
	if (argc <= 0) {
		print_overview(commands, stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[0], "--version") == 0) {
		printf("auxflow %s\n", auxflow_version());
		return finish_printing();
	}
	bool help = strcmp(argv[0], "help") == 0 || strcmp(argv[0], "--help") == 0 ||
		    strcmp(argv[0], "-h") == 0;

	if (help && argc == 1) {
		print_overview(commands, stdout);
		return finish_printing();
	}
	const struct command *command = find_command(argv[help ? 1 : 0]);

	if (!command)
		return EXIT_USAGE;
	if (!help)
		return run_command(command, argc, argv);
	print_command_help(command, stdout);
	return finish_printing();
}

int main(int argc, char **argv)
{
	ignore_write_signals();
	return (int)run(argc - 1, argv + 1);
}
