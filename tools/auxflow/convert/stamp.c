#include "stamp.h"

#include "files.h"
#include "hash.h"

static uint64_t hash_time(uint64_t hash, struct timespec time)
{
	return hash_number(hash_number(hash, (uint64_t)time.tv_sec), (uint64_t)time.tv_nsec);
}

static uint64_t hash_file(uint64_t hash, const struct stat *status)
{
	return hash_time(hash_number(hash, (uint64_t)status->st_size), status->st_mtim);
}

static uint64_t hash_ids(uint64_t hash, struct auxflow_ids ids)
{
	for (size_t i = 0; i < ids.count; i++)
		hash = hash_number(hash, (uint64_t)ids.ids[i]);
	return hash_number(hash, ids.count);
}

/* All that changes the text, and nothing else: not --jobs or --strict. */
static uint64_t hash_options(const struct auxflow_options *options,
			     const struct auxflow_output *output)
{
	const uint64_t numbers[] = {
		options->engine,        options->time_start,      options->start_is_relative,
		options->time_end,      options->end_is_relative, options->last,
		options->comm_count,    options->no_inline,       output->show,
		output->syntax,         output->compress,         output->format,
		output->from_load_base, output->by_time,          output->min_duration,
		output->depth,          output->inverted,         output->contexts,
	};
	const char *const texts[] = { auxflow_version(), options->function, output->fields,
				      output->binary, output->title };
	uint64_t hash = 0;

	for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
		hash = hash_string(hash_number(hash, i), texts[i]);
	for (size_t i = 0; i < ARRAY_COUNT(numbers); i++)
		hash = hash_number(hash, numbers[i]);
	for (size_t i = 0; i < options->comm_count; i++)
		hash = hash_string(hash, options->comms[i]);
	return hash_ids(hash_ids(hash_ids(hash, options->tids), options->pids), options->cpus);
}

static uint64_t hash_entry(const FTSENT *entry)
{
	return hash_file(hash_string(0, entry->fts_path), entry->fts_statp);
}

uint64_t stamp_input(char *input, const struct arguments *arguments)
{
	uint64_t hash = hash_options(&arguments->options, &arguments->output);
	struct stat status;

	/* It gives names, but is not among the capture's code files. */
	if (arguments->kallsyms && stat(arguments->kallsyms, &status) == 0)
		hash = hash_file(hash, &status);
	/* The files in an archive have no times of their own. */
	for (size_t i = 0; i < arguments->symfs.count; i++)
		if (stat(arguments->symfs.items[i], &status) == 0 && S_ISREG(status.st_mode))
			hash = hash_time(hash_file(hash, &status), status.st_ctim);
	return hash_number(hash, sum_over_files(input, hash_entry));
}

uint64_t stamp_code(uint64_t stamp, struct auxflow_capture *capture)
{
	struct auxflow_file file;

	for (size_t i = 0; auxflow_find_file(capture, i, &file); i++) {
		struct stat status;

		stamp = hash_number(stamp, file.state);
		/* Reproducible builds give different files the same modification time. */
		if (file.path && stat(file.path, &status) == 0)
			stamp = hash_time(hash_file(stamp, &status), status.st_ctim);
	}
	return stamp;
}
