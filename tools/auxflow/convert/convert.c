#include <stdlib.h>
#include <string.h>

#include "batch.h"
#include "export_each.h"
#include "manifest.h"
#include "output_file.h"
#include "shared_code.h"
#include "temporary_folder.h"

static bool check_usage(const struct arguments *arguments, struct auxflow_error *error)
{
	if (!arguments->operands.count && !arguments->batch.lists.count)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "convert needs captures, folders of them or --from-list FILE");
	if (!arguments->batch.out_dir)
		return fail(error, AUXFLOW_ERROR_OPTION, "convert needs --out-dir DIR");
	if (wants_each_binary(arguments))
		return fail(
			error, AUXFLOW_ERROR_OPTION,
			"convert writes one file for each capture, so name one binary; 'auxflow "
			"export' takes --binary all");
	for (size_t i = 0; i < arguments->operands.count; i++)
		if (strcmp(arguments->operands.items[i], "-") == 0)
			return fail(error, AUXFLOW_ERROR_OPTION,
				    "convert takes no capture from standard input; use decode for "
				    "that, or --from-list - for a list of names");
	return true;
}

static bool prepare(struct batch *batch, struct auxflow_error *error)
{
	if (!check_usage(batch->arguments, error) || !find_inputs(batch, error))
		return false;
	batch->manifest = manifest_open(batch->arguments, error);
	if (!batch->manifest)
		return false;
	name_outputs(batch);
	for (size_t i = 0; i < batch->tasks.count; i++)
		temporary_folder_guard(batch->tasks.items[i].input);
	batch->code = shared_code_create(batch->arguments, error);
	return batch->code;
}

static enum exit_code convert_all(struct batch *batch)
{
	run_tasks(batch);
	bool recorded = manifest_finish(batch->manifest);
	enum exit_code code = report_batch(batch);

	return recorded ? code : EXIT_FAILED;
}

static enum exit_code run(const struct arguments *arguments)
{
	struct batch batch = { .arguments = arguments };
	struct auxflow_error error;

	output_files_guard();
	enum exit_code code = prepare(&batch, &error) ? convert_all(&batch) : report_error(&error);

	for (size_t i = 0; i < batch.tasks.count; i++)
		task_free(&batch.tasks.items[i]);
	free(batch.tasks.items);
	free(batch.inputs);
	manifest_close(batch.manifest);
	shared_code_free(batch.code);
	return code;
}

const struct command convert_command = {
	.name = "convert",
	.operands = "INPUT... --out-dir DIR",
	.summary = "decode many captures to files, on all cores",
	.details =
		"Decode many captures to files. An INPUT is a capture, an archive of one, or a\n"
		"folder to search for them. DIR/manifest.jsonl says how each went. Running again\n"
		"does only what failed, is missing or is out of date.\n",
	.examples =
		"  auxflow convert nightly --out-dir text --symfs x86 --symfs arm64 --compress\n"
		"  find . -name '*.data' -print0 | auxflow convert --from-list - --out-dir text\n"
		"  auxflow convert nightly --out-dir text --shard 3/16\n",
	.option_groups = OPTIONS_BATCH | OPTIONS_CODE | OPTIONS_JOBS | OPTIONS_FILTER |
			 OPTIONS_DECODING | OPTIONS_TEXT | OPTIONS_EXPORT,
	.run = run,
};
