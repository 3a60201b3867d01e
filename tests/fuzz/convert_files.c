/* The input is read both as a list for --from-list and as a manifest. */
#include "convert/list.h"
#include "convert/manifest.h"
#include "convert/manifest_line.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void require(bool condition)
{
	if (!condition)
		abort();
}

/* Whatever its names are, a line must read back as it was written. */
static void check_round_trip(void *context, const char *name)
{
	struct task task = {
		.input = (char *)name,
		.output = (char *)name,
		.id = strlen(name),
		.result = { .status = STATUS_LOSSY,
			    .instructions = 5,
			    .has_output = true,
			    .output_bytes = 6,
			    .stamp = 7,
			    .gaps[AUXFLOW_CAUSE_OVERFLOW] = 8 },
	};
	char *text = format_manifest_line(&task, name);
	struct manifest_line line;

	(void)context;
	require(*name && parse_manifest_line(text, &line));
	require(line.id == task.id && line.output_key == manifest_output_key(name));
	require(line.result.status == STATUS_LOSSY && line.result.instructions == 5 &&
		line.result.output_bytes == 6 && line.result.stamp == 7 &&
		!memcmp(line.result.gaps, task.result.gaps, sizeof task.result.gaps));
	free(text);
}

/* A manifest that is accepted takes a new line, and gives it back to the next run. */
static void check_manifest(const struct arguments *arguments)
{
	const struct task task = { .input = "/a", .id = 1, .result.stamp = 2 };
	struct auxflow_error error;
	struct manifest *manifest = manifest_open(arguments, &error);
	uint64_t owner;

	if (!manifest)
		return;
	if (manifest_find_owner(manifest, "a.txt", &owner))
		require(manifest_find_result(manifest, owner));
	require(manifest_lock(manifest, &error) && manifest_append(manifest, &task, NULL, &error));
	manifest_unlock(manifest);
	require(manifest_finish(manifest));
	manifest_close(manifest);
	manifest = manifest_open(arguments, &error);
	require(manifest && manifest_find_result(manifest, task.id)->stamp == task.result.stamp);
	manifest_close(manifest);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char folder[] = "/dev/shm/auxflow-fuzz-XXXXXX";
	const struct arguments arguments = { .batch.out_dir = checked(mkdtemp(folder)) };
	char *path = path_in_out_dir(&arguments, MANIFEST_NAME);
	FILE *file = checked(fopen(path, "w+e"));

	require(load_manifest_parser(&(struct auxflow_error){ 0 }));
	require(fwrite(data, 1, size, file) == size && fseek(file, 0, SEEK_SET) == 0);
	require(read_list(file, check_round_trip, NULL));
	fclose(file);
	check_manifest(&arguments);
	unlink(path);
	rmdir(folder);
	free(path);
	return 0;
}
