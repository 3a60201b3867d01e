#include "command.h"
#include "output_file.h"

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
	return report_output_error(&error, arguments->output_path);
}

const struct command merge_command = {
	.name = "merge",
	.operands = "PROFILE... -o FILE",
	.summary = "add up compiler profiles, coverage or folded stacks",
	.details =
		"Add up files of one format from 'auxflow export': autofdo, llvm-profgen, bolt,\n"
		"lcov or folded. Compiler profiles must be for one build, which is checked\n"
		"except for llvm-profgen.\n",
	.examples = "  auxflow merge profiles/*.bolt -o all.bolt\n"
		    "  auxflow merge tests/*.info -o all.info\n",
	.option_groups = OPTIONS_OUTPUT,
	.run = merge,
};
