#include "session.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "outcome.h"
#include "progress.h"
#include "temporary_folder.h"

/* Whether @output is the capture, or one of the files of a capture that is a folder. */
static bool is_part_of_capture(const char *output, const char *capture)
{
	struct stat target, input;

	if (stat(output, &target) != 0 || !S_ISREG(target.st_mode))
		return false;
	if (strcmp(capture, "-") == 0)
		return fstat(STDIN_FILENO, &input) == 0 && same_file(&target, &input);
	if (stat(capture, &input) == 0 && same_file(&target, &input))
		return true;
	char *file = realpath(output, NULL), *folder = realpath(capture, NULL);
	bool inside = file && folder && is_below(file, folder);

	free(file);
	free(folder);
	return inside;
}

void put_capture_first(struct strings *operands)
{
	const char **items = operands->items;

	if (operands->count == 2 && strcmp(items[0], "-") != 0 && !auxflow_is_capture(items[0]) &&
	    (strcmp(items[1], "-") == 0 || auxflow_is_capture(items[1]))) {
		const char *function = items[0];

		items[0] = items[1];
		items[1] = function;
	}
}

bool check_paths(const struct arguments *arguments, const char *path, struct auxflow_error *error)
{
	const char *output = arguments->output_path;

	if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "standard input is a terminal; pipe a capture in, or name one");
	if (arguments->input.raw && strcmp(path, "-") != 0 && !auxflow_is_archive(path) &&
	    auxflow_is_capture(path))
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "%s is a whole capture, not a bare buffer; leave --raw out", path);
	if (output && is_part_of_capture(output, path))
		return fail(error, AUXFLOW_ERROR_WRITE,
			    "-o %s would overwrite the input; choose another name", output);
	return true;
}

struct auxflow_code *create_code(const struct arguments *arguments, struct auxflow_error *error)
{
	struct auxflow_code *code =
		auxflow_code_create(arguments->symfs.items, arguments->symfs.count, error);

	if (!code || auxflow_code_set_kernel(code, arguments->vmlinux, arguments->kallsyms, error))
		return code;
	auxflow_code_release(code);
	return NULL;
}

static bool open_capture(struct session *session)
{
	const char *other = session->arguments->other_capture;
	struct auxflow_code *code = create_code(session->arguments, &session->error);

	if (!code)
		return false;
	session->capture = auxflow_open_input(session->path, &session->arguments->input, code,
					      &session->error);
	if (session->capture && other)
		session->other_capture = auxflow_open_input(other, &session->arguments->input, code,
							    &session->error);
	auxflow_code_release(code);
	if (!session->capture || (other && !session->other_capture))
		return false;
	session->warnings_told = report_warnings(session->capture, session->path, 0);
	if (other)
		session->other_warnings_told = report_warnings(session->other_capture, other, 0);
	return true;
}

enum exit_code run_session(const struct arguments *arguments)
{
	struct session session = {
		.arguments = arguments,
		.path = arguments->operands.count ? arguments->operands.items[0] : "perf.data",
		.options = arguments->options,
	};
	const char *file = arguments->command->writes_folder ? NULL : arguments->output_path;

	if (arguments->output_path)
		output_files_guard();
	temporary_folder_guard(session.path);
	if (arguments->other_capture)
		temporary_folder_guard(arguments->other_capture);
	if (!check_paths(arguments, session.path, &session.error) ||
	    (arguments->other_capture &&
	     !check_paths(arguments, arguments->other_capture, &session.error)) ||
	    !output_file_open(&session.output, file, &session.error))
		return report_error(&session.error);
	enum exit_code code = open_capture(&session) ? arguments->command->work(&session)
						     : report_error(&session.error);

	progress_erase();
	if (session.capture)
		report_warnings(session.capture, session.path, session.warnings_told);
	if (session.other_capture)
		report_warnings(session.other_capture, arguments->other_capture,
				session.other_warnings_told);
	if (!session.output_ended)
		output_file_discard(&session.output);
	auxflow_close(session.other_capture);
	auxflow_close(session.capture);
	return code;
}

enum exit_code session_finish(struct session *session, enum exit_code code)
{
	session->output_ended = true;
	if (output_file_commit(&session->output, &session->error) ||
	    session->error.status == AUXFLOW_ERROR_STOPPED)
		return code;
	return report_error(&session->error);
}

enum exit_code session_fail(const struct session *session)
{
	return report_output_error(&session->error, session->arguments->output_path);
}

enum exit_code session_finish_flow(struct session *session, struct auxflow_summary *summary)
{
	if (!summary)
		return session_fail(session);
	report_loss(summary);
	enum exit_code code = judge(summary, session->arguments, session->path);

	auxflow_summary_free(summary);
	return code == EXIT_FAILED ? code : session_finish(session, code);
}

enum exit_code session_export(struct session *session)
{
	const struct auxflow_output *output = &session->arguments->output;
	int fd = fileno(session->output.stream);

	if (output->compress && isatty(fd)) {
		message("--compress does not write to a terminal; add -o FILE");
		return EXIT_USAGE;
	}
	session_show_progress(session, true);
	return session_finish_flow(session, auxflow_export(session->capture, &session->options,
							   output, fd, &session->error));
}

struct auxflow_summary *session_tally(struct session *session, struct auxflow_tally **tally)
{
	struct auxflow_error *error = &session->error;

	if (!(*tally = auxflow_tally_create(&session->arguments->tally, error)))
		return NULL;
	session_show_progress(session, false);

	struct auxflow_summary *summary =
		auxflow_tally_add(*tally, session->capture, &session->options, error);

	if (!summary || auxflow_tally_end(*tally, error))
		return summary;
	auxflow_summary_free(summary);
	return NULL;
}

static bool on_progress(void *context, uint64_t done, uint64_t total)
{
	char note[48];

	(void)context;
	snprintf(note, sizeof note, "%s MB of trace", with_commas(total / 1000000).text);
	progress_show(done, total, note);
	return true;
}

void session_show_progress(struct session *session, bool streams)
{
	if (progress_start(streams ? fileno(session->output.stream) : -1))
		session->options.progress = on_progress;
}
