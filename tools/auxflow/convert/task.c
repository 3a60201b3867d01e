/* Checking and converting one capture. */
#include <errno.h>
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

	if (!task->owns_output || !earlier || !output_has_size(batch, task, earlier->output_bytes))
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

struct conversion {
	struct batch *batch;
	struct task *task;
	struct output_file file;
	bool has_file; /* which is whole, but not yet in place */
	bool lacked_descriptors;
	struct auxflow_error error;
};

/* Whatever happens next, the old output must not pass for the new one. */
static bool remove_old_output(struct conversion *conversion)
{
	struct batch *batch = conversion->batch;
	struct task *task = conversion->task;

	if (!task->owns_output || batch->arguments->batch.discard)
		return true;
	if (!manifest_lock(batch->manifest, &conversion->error))
		return false;
	settle_output(batch, task);
	char *path = path_in_out_dir(batch->arguments, task->output);

	if (task->owns_output)
		unlink(path);
	manifest_unlock(batch->manifest);
	free(path);
	return true;
}

static bool open_output(struct conversion *conversion)
{
	const struct arguments *arguments = conversion->batch->arguments;
	const struct task *task = conversion->task;
	char *path = arguments->batch.discard ? format_string("/dev/null")
					      : path_in_out_dir(arguments, task->output);
	bool opened =
		(make_folders_above(path) || fail_to_write(&conversion->error, path)) &&
		output_file_open_beside(&conversion->file, path, task->id, &conversion->error);

	conversion->lacked_descriptors = !opened && (errno == EMFILE || errno == ENFILE);
	free(path);
	return opened;
}

/* A list of gaps is made without counting. */
static bool count_instructions(struct conversion *conversion, struct auxflow_capture *capture,
			       struct auxflow_options options)
{
	options.progress = NULL;
	struct auxflow_summary *summary = auxflow_count(capture, &options, &conversion->error);
	bool counted = summary;

	if (counted)
		conversion->task->result.instructions = summary->instructions;
	auxflow_summary_free(summary);
	return counted;
}

static bool export(struct conversion *conversion, struct auxflow_capture *capture,
		   const struct auxflow_options *options)
{
	const struct arguments *arguments = conversion->batch->arguments;
	struct result *result = &conversion->task->result;
	int fd = fileno(conversion->file.stream);
	struct auxflow_summary *summary =
		auxflow_export(capture, options, &arguments->output, fd, &conversion->error);
	bool decoded = summary;
	struct stat status;

	if (summary)
		take_summary(conversion->task, summary, options, arguments->output.show);
	auxflow_summary_free(summary);
	if (result->has_flow && arguments->output.show == AUXFLOW_SHOW_GAPS)
		result->has_flow = decoded = count_instructions(conversion, capture, *options);
	conversion->has_file = result->has_flow && !arguments->batch.discard;
	if (!conversion->has_file)
		output_file_discard(&conversion->file);
	else if (fstat(fd, &status) == 0)
		result->output_bytes = (uint64_t)status.st_size;
	return decoded;
}

/* Other captures may have had the memory or the descriptors, or a file was being written. */
static bool may_pass(const struct conversion *conversion)
{
	return conversion->error.status == AUXFLOW_ERROR_MEMORY ||
	       conversion->error.status == AUXFLOW_ERROR_READ || conversion->lacked_descriptors;
}

static bool convert(struct conversion *conversion, const struct auxflow_options *options)
{
	struct task *task = conversion->task;
	struct auxflow_capture *capture =
		remove_old_output(conversion)
			? open_stamped(conversion->batch, task, &task->result.stamp,
				       &conversion->error)
			: NULL;
	bool converted = capture && open_output(conversion) && export(conversion, capture, options);

	task->is_put_off = !converted && !task->is_put_off && may_pass(conversion);
	if (capture && !task->is_put_off)
		report_warnings(capture, task->input, 0);
	auxflow_close(capture);
	return converted;
}

/* Under the manifest's lock, which the output's line must follow within. */
static bool place_output(struct conversion *conversion)
{
	struct task *task = conversion->task;
	unsigned tries = task->tries;

	settle_output(conversion->batch, task);
	if (task->tries != tries) {
		char *path = path_in_out_dir(conversion->batch->arguments, task->output);

		make_folders_above(path); /* if this fails, so does the commit */
		output_file_redirect(&conversion->file, path);
		free(path);
	}
	task->result.has_output = output_file_commit(&conversion->file, &conversion->error);
	return task->result.has_output;
}

/* Gives the cause, which the caller frees. */
static char *take_failure(struct task *task, const struct auxflow_error *error)
{
	task->result = (struct result){
		.status = error->status == AUXFLOW_ERROR_NO_TRACE ? STATUS_NO_TRACE : STATUS_FAILED,
	};
	return checked(strdup(error->message));
}

void convert_task(struct batch *batch, struct task *task, const struct auxflow_options *options)
{
	struct conversion conversion = { .batch = batch, .task = task };
	struct auxflow_error *error = &conversion.error;
	bool converted = convert(&conversion, options);

	if (task->is_put_off)
		return;
	bool locked = manifest_lock(batch->manifest, error);

	if (conversion.has_file && !locked)
		output_file_discard(&conversion.file);
	converted = converted && locked && (!conversion.has_file || place_output(&conversion));
	char *cause = converted ? explain(task) : take_failure(task, error);

	if (!locked || !manifest_append(batch->manifest, task, cause, error))
		manifest_fail(batch->manifest, error);
	if (locked)
		manifest_unlock(batch->manifest);
	if (cause && !task->result.has_flow) {
		if (strstr(cause, task->input))
			message("%s", cause);
		else
			message("%s: %s", task->input, cause);
	}
	free(cause);
}
