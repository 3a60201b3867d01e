#include "manifest.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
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

struct owner {
	uint64_t output_key, id;
};

struct manifest {
	char *path;
	struct lines by_id;
	pthread_mutex_t lock;
	/* It stays open, so that a run that is short of descriptors can still record that. */
	FILE *file;
	off_t known_size; /* so much of it is in `owners` */
	void *owners;     /* for tsearch() */
	atomic_bool failed;
};

static int compare_owners(const void *a, const void *b)
{
	return COMPARE(((const struct owner *)a)->output_key,
		       ((const struct owner *)b)->output_key);
}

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

static void note_owner(struct manifest *manifest, const struct manifest_line *line)
{
	struct owner *made = checked(malloc(sizeof *made));

	made->output_key = line->output_key;
	struct owner *owner =
		*(struct owner **)checked(tsearch(made, &manifest->owners, compare_owners));

	owner->id = line->id;
	if (owner != made)
		free(made);
}

/* A run that ends puts a new file in place of the one that is open here. */
static bool lock_file(struct manifest *manifest, struct stat *status)
{
	if (manifest->file && lock_if_named(fileno(manifest->file), manifest->path, status))
		return true;
	if (manifest->file)
		fclose(manifest->file);
	int fd = make_folders_above(manifest->path) ? open_locked(manifest->path, status) : -1;

	manifest->file = fd < 0 ? NULL : checked(fdopen(fd, "r"));
	manifest->known_size = 0;
	return manifest->file;
}

/* Gives the newest of each capture's lines: of @all, or of those that are not yet known. */
static bool lock_and_read(struct manifest *manifest, bool all, struct lines *lines,
			  struct auxflow_error *error)
{
	const char *path = manifest->path;
	struct stat status;

	if (!lock_file(manifest, &status))
		return fail_to_write(error, path);
	off_t start = all || status.st_size < manifest->known_size ? 0 : manifest->known_size;

	if (!S_ISREG(status.st_mode) || fseeko(manifest->file, start, SEEK_SET) != 0 ||
	    (!read_lines(manifest->file, lines) && !start))
		return fail(error, AUXFLOW_ERROR_WRITE,
			    "%s is not auxflow's; move it away, or choose another --out-dir", path);
	if (!feof(manifest->file))
		return fail_to_write(error, path);
	manifest->known_size = status.st_size;
	fflush(manifest->file); /* lines are appended past the stream, so it must forget its place
				 */
	for (size_t i = 0; i < lines->count; i++)
		if (lines->items[i].line.result.has_output)
			note_owner(manifest, &lines->items[i].line);
	return true;
}

static void unlock_file(struct manifest *manifest)
{
	if (manifest->file)
		flock(fileno(manifest->file), LOCK_UN);
}

bool manifest_lock(struct manifest *manifest, struct auxflow_error *error)
{
	struct lines lines = { 0 };

	pthread_mutex_lock(&manifest->lock);
	bool locked = lock_and_read(manifest, false, &lines, error);

	free_lines(&lines);
	if (!locked)
		manifest_unlock(manifest);
	return locked;
}

void manifest_unlock(struct manifest *manifest)
{
	unlock_file(manifest);
	pthread_mutex_unlock(&manifest->lock);
}

struct manifest *manifest_open(const struct arguments *arguments, struct auxflow_error *error)
{
	struct manifest *manifest = checked(calloc(1, sizeof *manifest));

	manifest->path = path_in_out_dir(arguments, MANIFEST_NAME);
	pthread_mutex_init(&manifest->lock, NULL);
	if (!load_manifest_parser(error) ||
	    !lock_and_read(manifest, true, &manifest->by_id, error)) {
		manifest_close(manifest);
		return NULL;
	}
	unlock_file(manifest);
	return manifest;
}

void manifest_close(struct manifest *manifest)
{
	if (!manifest)
		return;
	if (manifest->file)
		fclose(manifest->file);
	tdestroy(manifest->owners, free);
	pthread_mutex_destroy(&manifest->lock);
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
	const struct owner wanted = { .output_key = manifest_output_key(output) };
	struct owner *const *found = tfind(&wanted, &manifest->owners, compare_owners);

	if (found)
		*id = (*found)->id;
	return found;
}

bool manifest_append(struct manifest *manifest, const struct task *task, const char *cause,
		     struct auxflow_error *error)
{
	char *text = format_manifest_line(task, cause);
	int fd = fileno(manifest->file);
	off_t size = manifest->known_size;
	char last = '\n';
	/* A machine that went down may have left a torn line, which must not swallow this one. */
	bool written =
		(!size || pread(fd, &last, 1, size - 1) == 1) && lseek(fd, size, SEEK_SET) >= 0 &&
		dprintf(fd, "%s%s", last == '\n' ? "" : "\n", text) >= 0 && confirm_writes(fd);

	if (!written) {
		fail_to_write(error, manifest->path);
		if (ftruncate(fd, size) != 0)
			fail_to_write(error, manifest->path);
	}
	free(text);
	return written;
}

void manifest_fail(struct manifest *manifest, const struct auxflow_error *error)
{
	if (!atomic_exchange(&manifest->failed, true))
		message("%s", error->message);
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

	if (!lock_and_read(manifest, true, &lines, &error) ||
	    !write_lines(manifest->path, &lines, &error))
		manifest_fail(manifest, &error);
	unlock_file(manifest);
	free_lines(&lines);
	return !manifest->failed;
}
