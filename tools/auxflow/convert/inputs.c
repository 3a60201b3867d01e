#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "batch.h"
#include "capture_search.h"
#include "files.h"
#include "hash.h"
#include "list.h"

static uint64_t file_size(const FTSENT *file)
{
	return (uint64_t)file->fts_statp->st_size;
}

static void add_task(struct batch *batch, const char *input, size_t mirrored)
{
	struct task task = {
		.input = checked(strdup(input)),
		.id = hash_string(0, input),
		.mirrored = mirrored,
	};

	task.size = sum_over_files(task.input, file_size);
	append(batch->tasks.items, batch->tasks.count, task);
}

static void pass_over(struct batch *batch, const char *path)
{
	batch->passed_over++;
	if (batch->arguments->batch.lists_passed_over) {
		fputs("passed over ", stdout);
		auxflow_escape(path, AUXFLOW_TEXT, stdout);
		putchar('\n');
	}
}

struct search {
	struct batch *batch;
	size_t mirrored;
};

static void add_found(void *context, const char *path, bool is_capture)
{
	const struct search *search = context;

	if (is_capture)
		add_task(search->batch, path, search->mirrored);
	else
		pass_over(search->batch, path);
}

/* A link to a file keeps its own name. A path that leads nowhere is left as it is. */
static char *locate(const char *path, bool is_folder)
{
	const char *name = is_folder ? "" : base_name(path);
	char *folder = is_folder ? format_string("%s", path)
				 : format_string("%.*s.", (int)(name - path), path);
	char *real = realpath(folder, NULL);
	char *location = real ? format_string("%s%s%s", real, *name && real[1] ? "/" : "", name)
			      : checked(strdup(path));

	free(real);
	free(folder);
	return location;
}

static void add_input(void *batch, const char *path)
{
	struct stat status;
	bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	char *location = locate(path, is_folder);
	struct search search = { batch, strcmp(location, "/") == 0 ? 1 : strlen(location) + 1 };

	if (is_folder_of_captures(location))
		search_for_captures(location, add_found, &search);
	else
		add_task(batch, location, (size_t)(base_name(location) - location));
	free(location);
}

static bool add_list(struct batch *batch, const char *path, struct auxflow_error *error)
{
	if (strcmp(path, "-") != 0 && auxflow_is_capture(path))
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "%s is a capture, not a list of them; name it without --from-list",
			    path);
	FILE *list = strcmp(path, "-") == 0 ? stdin : fopen(path, "re");
	bool read = list && read_list(list, add_input, batch);

	if (!read)
		set_error(error, AUXFLOW_ERROR_READ, "cannot read --from-list %s: %s", path,
			  strerror(errno));
	if (list && list != stdin)
		fclose(list);
	return read;
}

static int compare_inputs(const void *a, const void *b)
{
	const struct task *first = a, *second = b;

	return strcmp(first->input, second->input) ?: COMPARE(first->mirrored, second->mirrored);
}

/* A capture that was reached twice keeps the longer mirrored path, in whatever order they came. */
static void sort_and_drop_repeats(struct tasks *tasks)
{
	size_t kept = 0;

	qsort(tasks->items, tasks->count, sizeof *tasks->items, compare_inputs);
	for (size_t i = 0; i < tasks->count; i++) {
		if (kept && strcmp(tasks->items[kept - 1].input, tasks->items[i].input) == 0)
			free(tasks->items[i].input);
		else
			tasks->items[kept++] = tasks->items[i];
	}
	tasks->count = kept;
}

bool find_inputs(struct batch *batch, struct auxflow_error *error)
{
	const struct strings *operands = &batch->arguments->operands;
	const struct strings *lists = &batch->arguments->batch.lists;

	for (size_t i = 0; i < operands->count; i++)
		add_input(batch, operands->items[i]);
	for (size_t i = 0; i < lists->count; i++)
		if (!add_list(batch, lists->items[i], error))
			return false;
	if (!batch->tasks.count)
		return fail(error, AUXFLOW_ERROR_READ,
			    "found no captures; 'auxflow info FILE' says why a file is none");
	sort_and_drop_repeats(&batch->tasks);
	return true;
}
