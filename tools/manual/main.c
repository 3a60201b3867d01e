/* Writes FOLDER/man1/ and FOLDER/auxflow.bash during the build. */
#include <stdlib.h>

#include "output_file.h"
#include "writers.h"

/* Frees @path. */
static bool start(struct output_file *file, char *path, struct auxflow_error *error)
{
	bool opened = output_file_open(file, path, error);

	free(path);
	return opened;
}

static bool write_page(const char *folder, const struct command *command,
		       struct auxflow_error *error)
{
	struct output_file file;

	if (!start(&file,
		   format_string("%s/man1/auxflow%s%s.1", folder, command ? "-" : "",
				 command ? command->name : ""),
		   error))
		return false;
	write_man_page(command, file.stream);
	return output_file_commit(&file, error);
}

static bool write_all(const char *folder, struct auxflow_error *error)
{
	struct output_file file;

	for (const struct command *const *command = commands; *command; command++)
		if (!write_page(folder, *command, error))
			return false;
	if (!write_page(folder, NULL, error) ||
	    !start(&file, format_string("%s/auxflow.bash", folder), error))
		return false;
	write_completion(file.stream);
	return output_file_commit(&file, error);
}

int main(int argc, char **argv)
{
	struct auxflow_error error;

	if (argc != 2) {
		message("usage: auxflow-manual FOLDER");
		return EXIT_USAGE;
	}
	return write_all(argv[1], &error) ? EXIT_DONE : (int)report_error(&error);
}
