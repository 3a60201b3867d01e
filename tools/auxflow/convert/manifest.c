#include "manifest.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "files.h"
#include "locked_file.h"
#include "manifest_line.h"
#include "output_file.h"

struct numbered_line {
	uint64_t key; /* what the lines are sorted by, or else by `number` */
	size_t number;
	struct manifest_line line;
};

struct lines {
	struct numbered_line *items;
	size_t count;
};

struct manifest {
	char *path;
	struct lines by_id;
	struct lines by_output; /* borrows the texts */
	atomic_bool failed;
};

static int compare_keys(const void *a, const void *b)
{
	return COMPARE(((const struct numbered_line *)a)->key,
		       ((const struct numbered_line *)b)->key);
}

static int compare_newest_first(const void *a, const void *b)
{
	const struct numbered_line *first = a, *second = b;

	return compare_keys(a, b) ?: COMPARE(second->number, first->number);
}

static int compare_texts(const void *a, const void *b)
{
	return strcmp(((const struct numbered_line *)a)->line.text,
		      ((const struct numbered_line *)b)->line.text);
}

static void sort_lines(struct lines *lines, int (*compare)(const void *, const void *))
{
	if (lines->count)
		qsort(lines->items, lines->count, sizeof *lines->items, compare);
}

static const struct manifest_line *find_line(const struct lines *lines, uint64_t key)
{
	const struct numbered_line wanted = { .key = key };
	const struct numbered_line *found =
		lines->count
			? bsearch(&wanted, lines->items, lines->count, sizeof wanted, compare_keys)
			: NULL;

	return found ? &found->line : NULL;
}

static void free_lines(struct lines *lines)
{
	for (size_t i = 0; i < lines->count; i++)
		free(lines->items[i].line.text);
	free(lines->items);
}

static void keep_newest(struct lines *lines)
{
	size_t kept = 0;

	sort_lines(lines, compare_newest_first);
	for (size_t i = 0; i < lines->count; i++) {
		if (kept && lines->items[kept - 1].key == lines->items[i].key)
			free(lines->items[i].line.text);
		else
			lines->items[kept++] = lines->items[i];
	}
	lines->count = kept;
}

/* False if @file is someone else's: it has text, but none that a run wrote. */
static bool read_lines(FILE *file, struct lines *lines)
{
	char *text = NULL;
	size_t capacity = 0;
	bool foreign = false;

	for (size_t number = 0; getline(&text, &capacity, file) > 0; number++) {
		struct manifest_line line;

		if (parse_manifest_line(text, &line)) {
			line.text = checked(strdup(text));
			append(lines->items, lines->count,
			       (struct numbered_line){ line.id, number, line });
		} else if (!is_torn_manifest_line(text)) {
			foreign = true;
		}
	}
	free(text);
	keep_newest(lines);
	return lines->count || !foreign;
}

/* Reads the newest line of each capture. The file stays locked until the result is closed. */
static FILE *lock_and_read(const char *path, struct lines *lines, struct auxflow_error *error)
{
	struct stat status;
	int fd = make_folders_above(path) ? open_locked(path, &status) : -1;

	if (fd < 0) {
		fail_to_write(error, path);
		return NULL;
	}
	FILE *file = checked(fdopen(fd, "r"));

	if (!S_ISREG(status.st_mode) || !read_lines(file, lines))
		set_error(error, AUXFLOW_ERROR_WRITE,
			  "%s is not auxflow's; move it away, or choose another --out-dir", path);
	else if (!feof(file))
		fail_to_write(error, path);
	else
		return file;
	fclose(file);
	return NULL;
}

struct manifest *manifest_open(const struct arguments *arguments, struct auxflow_error *error)
{
	struct manifest *manifest = checked(calloc(1, sizeof *manifest));

	manifest->path = path_in_out_dir(arguments, MANIFEST_NAME);
	FILE *file = lock_and_read(manifest->path, &manifest->by_id, error);

	if (!file) {
		manifest_close(manifest);
		return NULL;
	}
	fclose(file);
	for (size_t i = 0; i < manifest->by_id.count; i++) {
		struct numbered_line item = manifest->by_id.items[i];

		item.key = item.line.output_key;
		if (item.line.result.has_output)
			append(manifest->by_output.items, manifest->by_output.count, item);
	}
	sort_lines(&manifest->by_output, compare_keys);
	return manifest;
}

void manifest_close(struct manifest *manifest)
{
	if (!manifest)
		return;
	free(manifest->by_output.items);
	free_lines(&manifest->by_id);
	free(manifest->path);
	free(manifest);
}

const struct result *manifest_find_result(const struct manifest *manifest, uint64_t id)
{
	const struct manifest_line *line = find_line(&manifest->by_id, id);

	return line ? &line->result : NULL;
}

bool manifest_find_owner(const struct manifest *manifest, const char *output, uint64_t *id)
{
	const struct manifest_line *line =
		find_line(&manifest->by_output, manifest_output_key(output));

	if (line)
		*id = line->id;
	return line;
}

static bool append_text(const char *path, const char *text, struct auxflow_error *error)
{
	struct stat status;
	int fd = open_locked(path, &status);
	char last = '\n';

	if (fd < 0)
		return fail_to_write(error, path);
	/* A machine that went down may have left a torn line, which must not swallow this one. */
	bool written = (!status.st_size || pread(fd, &last, 1, status.st_size - 1) == 1) &&
		       lseek(fd, status.st_size, SEEK_SET) >= 0 &&
		       dprintf(fd, "%s%s", last == '\n' ? "" : "\n", text) >= 0;

	if (!written) {
		fail_to_write(error, path);
		if (ftruncate(fd, status.st_size) != 0)
			fail_to_write(error, path);
	}
	if (close(fd) != 0 && written)
		return fail_to_write(error, path);
	return written;
}

static void report_once(struct manifest *manifest, const struct auxflow_error *error)
{
	if (!atomic_exchange(&manifest->failed, true))
		message("%s", error->message);
}

void manifest_append(struct manifest *manifest, const struct task *task, const char *cause)
{
	char *text = format_manifest_line(task, cause);
	struct auxflow_error error;

	if (!append_text(manifest->path, text, &error))
		report_once(manifest, &error);
	free(text);
}

static bool write_lines(const char *path, struct lines *lines, struct auxflow_error *error)
{
	struct output_file file;

	if (!output_file_open(&file, path, error))
		return false;
	sort_lines(lines, compare_texts);
	for (size_t i = 0; i < lines->count; i++)
		fputs(lines->items[i].line.text, file.stream);
	return output_file_commit(&file, error);
}

bool manifest_finish(struct manifest *manifest)
{
	struct lines lines = { 0 };
	struct auxflow_error error;
	FILE *lock = lock_and_read(manifest->path, &lines, &error);

	if (!lock || !write_lines(manifest->path, &lines, &error))
		report_once(manifest, &error);
	if (lock)
		fclose(lock);
	free_lines(&lines);
	return !manifest->failed;
}
