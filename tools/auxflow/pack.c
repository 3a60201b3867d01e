#include <stdlib.h>
#include <string.h>

#include "outcome.h"
#include "session.h"

static void report_contents(struct auxflow_capture *capture, const char *folder)
{
	struct auxflow_file file;
	size_t count = 0, found = 0;

	for (; auxflow_find_file(capture, count, &file); count++)
		found += file.state == AUXFLOW_FILE_FOUND;
	message("%s has the capture and %zu of its %zu code file%s", folder, found, count,
		plural(count));
	for (size_t i = 0, shown = 0; auxflow_find_file(capture, i, &file); i++) {
		if (file.state == AUXFLOW_FILE_FOUND)
			continue;
		if (++shown > 8) {
			message_detail("'auxflow info --json' lists the rest");
			break;
		}
		char *problem = describe_file_problem(&file);

		message_detail("%s", problem);
		free(problem);
	}
}

static bool check_folder(struct arguments *arguments)
{
	if (arguments->output_path && strcmp(arguments->output_path, "-") != 0)
		return true;
	message("pack needs a folder to make: -o DIR");
	return false;
}

static enum exit_code pack(struct session *session)
{
	const char *folder = session->arguments->output_path;

	output_folder_begin();
	bool packed = auxflow_pack(session->capture, folder, &session->error);

	output_folder_end();
	if (!packed)
		return report_error(&session->error);
	report_contents(session->capture, folder);
	return EXIT_DONE;
}

const struct command pack_command = {
	.name = "pack",
	.operands = "[CAPTURE] -o DIR",
	.summary = "the capture with all its code, for another machine",
	.details = "Copy a capture, its code and their debug files into the new folder DIR, which\n"
		   "then decodes anywhere with no options. Code that is not found is listed.\n",
	.examples = "  auxflow pack perf.data -o bug-1234\n"
		    "  auxflow stats bug-1234                       # on any machine\n",
	.option_groups = OPTIONS_CAPTURE | OPTIONS_CODE,
	.writes_folder = true,
	.prepare = check_folder,
	.work = pack,
};
