/*
 * An output mirrors the path below its input. Where that name is not free, it takes on one more
 * of the folders above, until it is: host1/perf.data.txt and host2/perf.data.txt. Every shard names
 * all the inputs, and comes to the same names whatever the others have put into the manifest.
 *
 * Runs on other inputs may want the same name at the same time. The first to finish gets it.
 */
#include <stdlib.h>
#include <string.h>

#include "batch.h"
#include "hash.h"
#include "manifest.h"
#include "output_file.h"

struct naming {
	const struct batch *batch;
	struct task **tasks; /* sorted by output */
	size_t count;
};

static void spell_output(struct task *task, const struct auxflow_output *output)
{
	static const char *const extensions[] = {
		[AUXFLOW_TEXT] = ".txt",
		[AUXFLOW_CSV] = ".csv",
		[AUXFLOW_JSON] = ".jsonl",
	};
	const char *start = task->input + task->mirrored;
	unsigned tries = task->tries;
	char number[16] = "";

	/* Only the path of an input that does not exist can be relative. */
	for (; tries && task->input[0] == '/' && start > task->input + 1; tries--)
		start = (char *)memrchr(task->input, '/', (size_t)(start - 1 - task->input)) + 1;
	if (tries)
		snprintf(number, sizeof number, "~%08x", (unsigned)hash_number(task->id, tries));
	free(task->output);
	task->output = format_string("%s%s%s%s", start, number,
				     output->format ? auxflow_format_extension(output->format)
						    : extensions[output->syntax],
				     output->compress ? ".zst" : "");
}

static int compare_file_ids(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct file_id));
}

static bool identify(const char *path, struct file_id *id)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return false;
	*id = (struct file_id){ status.st_dev, status.st_ino };
	return true;
}

static bool is_input(const struct batch *batch, const char *output)
{
	char *path = path_in_out_dir(batch->arguments, output);
	struct file_id id;
	bool found = identify(path, &id) &&
		     bsearch(&id, batch->inputs, batch->input_count, sizeof id, compare_file_ids);

	free(path);
	return found;
}

static int compare_outputs(const void *a, const void *b)
{
	return strcmp((*(struct task *const *)a)->output, (*(struct task *const *)b)->output);
}

static bool is_shared(const struct naming *naming, size_t index)
{
	struct task **task = &naming->tasks[index];

	return (index > 0 && compare_outputs(task - 1, task) == 0) ||
	       (index + 1 < naming->count && compare_outputs(task, task + 1) == 0);
}

/* By what the output folder holds: the manifest, outputs of other runs, and inputs. */
static bool is_occupied(const struct batch *batch, struct task *task)
{
	uint64_t owner;
	bool owned = manifest_find_owner(batch->manifest, task->output, &owner);

	task->owns_output = owned && owner == task->id;
	return (owned && !task->owns_output) || strcmp(task->output, MANIFEST_NAME) == 0 ||
	       is_input(batch, task->output);
}

static bool is_taken(const struct naming *naming, size_t index)
{
	struct task *task = naming->tasks[index];
	char *path = path_in_out_dir(naming->batch->arguments, task->output);

	/* A killed run may have got as far as this name. */
	output_file_clean_beside(path, task->id);
	free(path);
	return is_occupied(naming->batch, task) || (!task->owns_output && is_shared(naming, index));
}

static void settle_names(struct naming *naming, bool (*must_move)(const struct naming *, size_t))
{
	for (size_t i = 0; i < naming->count; i++)
		naming->tasks[i]->tries = 0;
	for (bool moved = true; moved;) {
		moved = false;
		for (size_t i = 0; i < naming->count; i++)
			spell_output(naming->tasks[i], &naming->batch->arguments->output);
		qsort(naming->tasks, naming->count, sizeof *naming->tasks, compare_outputs);
		for (size_t i = 0; i < naming->count; i++) {
			if (must_move(naming, i)) {
				naming->tasks[i]->tries++;
				moved = true;
			}
		}
	}
}

void settle_output(const struct batch *batch, struct task *task)
{
	while (is_occupied(batch, task)) {
		task->tries++;
		spell_output(task, &batch->arguments->output);
	}
}

void name_outputs(struct batch *batch)
{
	const __auto_type options = &batch->arguments->batch;
	struct tasks *tasks = &batch->tasks;
	bool *ours = checked(calloc(tasks->count, sizeof *ours));
	struct naming naming = {
		.batch = batch,
		.tasks = checked(calloc(tasks->count, sizeof *naming.tasks)),
		.count = tasks->count,
	};

	batch->inputs = checked(calloc(tasks->count, sizeof *batch->inputs));
	batch->input_count = tasks->count;
	for (size_t i = 0; i < naming.count; i++) {
		naming.tasks[i] = &tasks->items[i];
		identify(tasks->items[i].input, &batch->inputs[i]);
	}
	qsort(batch->inputs, batch->input_count, sizeof *batch->inputs, compare_file_ids);

	/* Shards go by the names in an empty folder, which no mount point or new capture moves. */
	settle_names(&naming, is_shared);
	for (size_t i = 0; i < naming.count; i++)
		ours[i] = hash_string(0, tasks->items[i].output) % options->shard_count ==
			  options->shard;
	settle_names(&naming, is_taken);

	tasks->count = 0;
	for (size_t i = 0; i < naming.count; i++) {
		if (ours[i])
			tasks->items[tasks->count++] = tasks->items[i];
		else
			task_free(&tasks->items[i]);
	}
	free(naming.tasks);
	free(ours);
}
