#include "export_each.h"

#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "convert/files.h"
#include "progress.h"

enum {
	LONGEST_STEM = 200,
	SHOWN_PROBLEMS = 8
};

struct folder {
	const struct arguments *arguments;
	void *paths; /* a tree of those that were written */
	size_t problems;
	struct auxflow_error error;
};

bool wants_each_binary(const struct arguments *arguments)
{
	return arguments->output.binary && strcmp(arguments->output.binary, "all") == 0;
}

bool prepare_for_each(struct arguments *arguments)
{
	if (!arguments->output_path || strcmp(arguments->output_path, "-") == 0) {
		message("--binary all writes a file for each binary; name their folder with -o "
			"DIR");
		return false;
	}
	arguments->batch.out_dir = arguments->output_path;
	arguments->output_path = NULL;
	return true;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* The binary's name, and after the first of that name also a number. */
static const char *choose_path(struct folder *folder, const char *binary)
{
	const struct auxflow_output *output = &folder->arguments->output;
	char *stem = checked(strndup(base_name(binary), LONGEST_STEM)), *path = NULL;

	for (char *at = stem; *at; at++)
		if (iscntrl((unsigned char)*at))
			*at = '_';
	for (unsigned number = 1; !path || tfind(path, &folder->paths, compare_paths); number++) {
		free(path);
		path = format_string("%s/%s%s%.0u%s%s", folder->arguments->batch.out_dir, stem,
				     number > 1 ? "-" : "", number > 1 ? number : 0,
				     auxflow_format_extension(output->format),
				     output->compress ? ".zst" : "");
	}
	free(stem);
	checked(tsearch(path, &folder->paths, compare_paths));
	return path;
}

static bool write_profile(void *context, const struct auxflow_profile *profile)
{
	struct folder *folder = context;
	struct output_file file;

	progress_erase();
	if (profile->problem) {
		if (++folder->problems <= SHOWN_PROBLEMS)
			message("left out: %s", profile->problem);
		return true;
	}

	const char *path = choose_path(folder, profile->binary);

	if (!make_folders_above(path))
		return fail_to_write(&folder->error, path);
	if (!output_file_open(&file, path, &folder->error))
		return false;
	fwrite(profile->bytes, 1, profile->size, file.stream);
	if (!output_file_commit(&file, &folder->error))
		return false;
	auxflow_escape(path, AUXFLOW_TEXT, stdout);
	putchar('\t');
	auxflow_escape(profile->binary, AUXFLOW_TEXT, stdout);
	printf("\t%s\n", *profile->build_id ? profile->build_id : "-");
	return true;
}

enum exit_code export_each_binary(struct session *session)
{
	struct folder folder = { .arguments = session->arguments };
	struct auxflow_output output = session->arguments->output;

	output.binary = NULL;
	output_files_guard();
	session_show_progress(session, false);

	struct auxflow_summary *summary =
		auxflow_export_each(session->capture, &session->options, &output, write_profile,
				    &folder, &session->error);

	tdestroy(folder.paths, free);
	if (folder.problems > SHOWN_PROBLEMS)
		message("left out: %zu more", folder.problems - SHOWN_PROBLEMS);
	return folder.error.status ? report_error(&folder.error)
				   : session_finish_flow(session, summary);
}
