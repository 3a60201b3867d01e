/*
 * An output mirrors the path below its input. Where that name is not free, it takes on one more
 * of the folders above, until it is: host1/perf.data.txt and host2/perf.data.txt. Every shard names
 * all the inputs, and comes to the same names whatever the others have put into the manifest.
 */
#include <stdlib.h>
#include <string.h>

#include "batch.h"
#include "hash.h"
#include "manifest.h"

struct claim {
	struct task *task;
	unsigned tries;
};

struct file_id {
	uint64_t device, inode;
};

struct naming {
	const struct batch *batch;
	struct claim *claims;
	struct file_id *inputs; /* sorted */
	size_t count;
};

static void spell_output(const struct claim *claim, const struct auxflow_output *output)
{
	static const char *const extensions[] = {
		[AUXFLOW_TEXT] = ".txt",
		[AUXFLOW_CSV] = ".csv",
		[AUXFLOW_JSON] = ".jsonl",
	};
	struct task *task = claim->task;
	const char *start = task->input + task->mirrored;
	unsigned tries = claim->tries;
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

static bool is_input(const struct naming *naming, const char *output)
{
	char *path = path_in_out_dir(naming->batch->arguments, output);
	struct file_id id;
	bool found = identify(path, &id) &&
		     bsearch(&id, naming->inputs, naming->count, sizeof id, compare_file_ids);

	free(path);
	return found;
}

static int compare_outputs(const void *a, const void *b)
{
	return strcmp(((const struct claim *)a)->task->output,
		      ((const struct claim *)b)->task->output);
}

static bool is_shared(const struct naming *naming, size_t index)
{
	const struct claim *claim = &naming->claims[index];

	return (index > 0 && compare_outputs(claim - 1, claim) == 0) ||
	       (index + 1 < naming->count && compare_outputs(claim, claim + 1) == 0);
}

/* Also counts what the output folder holds: the manifest, outputs of earlier runs, and inputs. */
static bool is_taken(const struct naming *naming, size_t index)
{
	struct task *task = naming->claims[index].task;
	uint64_t owner;
	bool owned = manifest_find_owner(naming->batch->manifest, task->output, &owner);

	task->owns_output = owned && owner == task->id;
	return (owned ? !task->owns_output : is_shared(naming, index)) ||
	       strcmp(task->output, MANIFEST_NAME) == 0 || is_input(naming, task->output);
}

static void settle_names(struct naming *naming, bool (*must_move)(const struct naming *, size_t))
{
	for (size_t i = 0; i < naming->count; i++)
		naming->claims[i].tries = 0;
	for (bool moved = true; moved;) {
		moved = false;
		for (size_t i = 0; i < naming->count; i++)
			spell_output(&naming->claims[i], &naming->batch->arguments->output);
		qsort(naming->claims, naming->count, sizeof *naming->claims, compare_outputs);
		for (size_t i = 0; i < naming->count; i++) {
			if (must_move(naming, i)) {
				naming->claims[i].tries++;
				moved = true;
			}
		}
	}
}

void name_outputs(struct batch *batch)
{
	const __auto_type options = &batch->arguments->batch;
	struct tasks *tasks = &batch->tasks;
	bool *ours = checked(calloc(tasks->count, sizeof *ours));
	struct naming naming = {
		.batch = batch,
		.claims = checked(calloc(tasks->count, sizeof *naming.claims)),
		.inputs = checked(calloc(tasks->count, sizeof *naming.inputs)),
		.count = tasks->count,
	};

	for (size_t i = 0; i < naming.count; i++) {
		naming.claims[i].task = &tasks->items[i];
		identify(tasks->items[i].input, &naming.inputs[i]);
	}
	qsort(naming.inputs, naming.count, sizeof *naming.inputs, compare_file_ids);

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
	free(naming.inputs);
	free(naming.claims);
	free(ours);
}
