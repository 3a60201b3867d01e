#include "commands.h"

#include "address_space.h"
#include "help.h"
#include "output_file.h"
#include "parser.h"
#include "session.h"
#include "temporary_folder.h"

const struct command *const commands[] = {
	&info_command,  &decode_command,  &stats_command, &annotate_command, &verify_command,
	&dump_command,  &convert_command, &pack_command,  &script_command,   &export_command,
	&merge_command, &latency_command, &stack_command, &diff_command,     NULL,
};

static void check_symfs(const struct strings *symfs)
{
	for (size_t i = 0; i < symfs->count; i++) {
		struct stat status;

		if (auxflow_is_archive(symfs->items[i]))
			temporary_folder_guard(symfs->items[i]);
		else if (stat(symfs->items[i], &status) != 0 || !S_ISDIR(status.st_mode))
			message("warning: --symfs %s is not a folder or an archive",
				symfs->items[i]);
	}
}

static enum exit_code execute(const struct arguments *arguments)
{
	const struct command *command = arguments->command;

	if (arguments->help) {
		print_command_help(command, stdout);
		return finish_printing();
	}
	spare_address_space();
	check_symfs(&arguments->symfs);
	return command->run ? command->run(arguments) : run_session(arguments);
}

enum exit_code run_command(const struct command *command, int argc, char **argv)
{
	struct arguments arguments;
	enum exit_code code = EXIT_USAGE;

	if (parse_arguments(command, argc, argv, &arguments))
		code = execute(&arguments);
	else
		message_detail("see 'auxflow %s --help'", command->name);
	arguments_free(&arguments);
	return code;
}
