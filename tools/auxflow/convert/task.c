/* Checking and converting one capture. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "batch.h"
#include "files.h"
#include "manifest.h"
#include "outcome.h"
#include "output_file.h"
#include "shared_code.h"
#include "stamp.h"

void task_free(struct task *task)
{
	free(task->input);
	free(task->output);
	for (size_t i = 0; i < task->problem_count; i++)
		free(task->problems[i]);
	free(task->problems);
}

static struct auxflow_capture *open_stamped(struct batch *batch, const struct task *task,
					    uint64_t *stamp, struct auxflow_error *error)
{
	uint64_t input_stamp = stamp_input(task->input, batch->arguments);
	struct auxflow_capture *capture = shared_code_open(batch->code, task->input, error);

	if (capture)
		*stamp = stamp_code(input_stamp, capture);
	return capture;
}

static bool output_has_size(const struct batch *batch, const struct task *task, uint64_t size)
{
	char *path = path_in_out_dir(batch->arguments, task->output);
	struct stat status;
	bool same = stat(path, &status) == 0 && (uint64_t)status.st_size == size;

	free(path);
	return same;
}

void check_task(struct batch *batch, struct task *task)
{
	const struct result *earlier = manifest_find_result(batch->manifest, task->id);
	struct auxflow_error error;
	uint64_t stamp;

	if (!task->owns_output || !output_has_size(batch, task, earlier->output_bytes))
		return;
	struct auxflow_capture *capture = open_stamped(batch, task, &stamp, &error);

	task->up_to_date = capture && stamp == earlier->stamp;
	if (task->up_to_date)
		task->result = *earlier;
	auxflow_close(capture);
}

static void take_summary(struct task *task, const struct auxflow_summary *summary,
			 const struct auxflow_options *options, enum auxflow_show show)
{
	struct result *result = &task->result;

	result->instructions = summary->instructions;
	result->has_flow = !gave_no_flow(summary, options, show);
	memcpy(result->gaps, summary->gaps, sizeof result->gaps);
	if (lacks_code(summary))
		result->status = STATUS_MISSING_CODE;
	else if (result->has_flow)
		result->status = count_gaps(result->gaps, ALL_CAUSES) ? STATUS_LOSSY : STATUS_OK;
	else
		result->status = summary->trace_bytes.total ? STATUS_FAILED : STATUS_NO_TRACE;
	for (size_t i = 0; i < summary->file_count; i++)
		append(task->problems, task->problem_count,
		       describe_file_problem(&summary->files[i]));
}

/* Why a capture that was decoded to its end is not `ok`. The caller frees it. */
static char *explain(const struct task *task)
{
	const struct result *result = &task->result;
	enum auxflow_cause worst = 0;

	for (enum auxflow_cause cause = 0; cause < AUXFLOW_CAUSE_COUNT; cause++)
		if (result->gaps[cause] > result->gaps[worst])
			worst = cause;
	const char *lead = result->has_flow ? "" : "no instructions could be decoded: ";

	if (task->problem_count)
		return format_string("%s%s", lead, task->problems[0]);
	if (result->gaps[worst])
		return format_string("%s%s: %s", lead, auxflow_cause_name(worst),
				     auxflow_cause_meaning(worst));
	return result->has_flow ? NULL : format_string("%sthe trace holds none", lead);
}

static bool export_to(const char *path, struct auxflow_capture *capture, struct task *task,
		      const struct auxflow_options *options, const struct auxflow_output *output,
		      struct auxflow_error *error)
{
	struct output_file file;
	struct stat status;

	if (!make_folders_above(path))
		return fail_to_write(error, path);
	if (!output_file_open(&file, path, error))
		return false;
	struct auxflow_summary *summary =
		auxflow_export(capture, options, output, fileno(file.stream), error);

	if (summary)
		take_summary(task, summary, options, output->show);
	bool decoded = summary;

	auxflow_summary_free(summary);
	if (!task->result.has_flow) {
		output_file_discard(&file);
		return decoded;
	}
	if (fstat(fileno(file.stream), &status) == 0)
		task->result.output_bytes = (uint64_t)status.st_size;
	return output_file_commit(&file, error);
}

static bool convert(struct batch *batch, struct task *task, const struct auxflow_options *options,
		    struct auxflow_error *error)
{
	const struct arguments *arguments = batch->arguments;
	bool discard = arguments->batch.discard;
	char *path =
		discard ? format_string("/dev/null") : path_in_out_dir(arguments, task->output);

	/* Whatever happens next, the old output must not pass for the new one. */
	if (task->owns_output && !discard)
		unlink(path);
	struct auxflow_capture *capture = open_stamped(batch, task, &task->result.stamp, error);

	if (capture)
		report_warnings(capture, task->input);
	bool converted =
		capture && export_to(path, capture, task, options, &arguments->output, error);

	task->result.has_output = converted && task->result.has_flow && !discard;
	auxflow_close(capture);
	free(path);
	return converted;
}

void convert_task(struct batch *batch, struct task *task, const struct auxflow_options *options)
{
	struct auxflow_error error;
	char *cause;

	if (convert(batch, task, options, &error)) {
		cause = explain(task);
	} else {
		cause = checked(strdup(error.message));
		task->result = (struct result){
			.status = error.status == AUXFLOW_ERROR_NO_TRACE ? STATUS_NO_TRACE
									 : STATUS_FAILED,
		};
	}
	if (cause && !task->result.has_flow) {
		if (strstr(cause, task->input))
			message("%s", cause);
		else
			message("%s: %s", task->input, cause);
	}
	manifest_append(batch->manifest, task, cause);
	free(cause);
}
