#include "formats/pack/staging.h"

#include "decoder/base/file.h"
#include "decoder/base/folder.h"
#include "formats/base/input.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
	COPY_SIZE = 1 << 20
};

static bool fail_write(const struct staging *staging)
{
	return fail(staging->error, AUXFLOW_ERROR_WRITE,
		    "cannot write %s: %s; check its path and the free space", staging->target,
		    strerror(errno));
}

static bool refuse(void *context, int folder, const char *name)
{
	(void)context, (void)folder, (void)name;
	return false;
}

static bool is_taken(const char *path)
{
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (folder < 0)
		return !access(path, F_OK);

	bool is_empty = each_entry(folder, refuse, NULL);

	close(folder);
	return !is_empty;
}

bool staging_begin(struct staging *staging, const char *target, struct auxflow_error *error)
{
	staging->error = error;
	if (is_taken(target))
		return fail(error, AUXFLOW_ERROR_WRITE,
			    "%s already exists; remove it, or name a new folder", target);
	errno = ENAMETOOLONG;
	staging->target[0] = '\0';
	/* Only its owner can enter it, as only they can read what perf recorded. */
	return (path_under(staging->target, target, "") &&
		path_format(staging->root, "%s.partial-XXXXXX", staging->target) &&
		mkdtemp(staging->root)) ||
	       fail_write(staging);
}

bool staging_end(struct staging *staging, bool complete)
{
	if (complete && (!rename(staging->root, staging->target) || fail_write(staging)))
		return true;
	remove_tree(staging->root);
	return false;
}

/* Gives -1 with errno set, which is EEXIST if the name is taken. */
static int create(const struct staging *staging, const char *name)
{
	char path[PATH_MAX];

	errno = ENAMETOOLONG;
	if (!path_under(path, staging->root, name))
		return -1;
	make_folders_for(path, strlen(staging->root));
	return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool finish_file(struct staging *staging, int fd, bool written)
{
	int cause = errno;

	if (close(fd) && written)
		return fail_write(staging);
	errno = cause;
	return written;
}

bool staging_write(struct staging *staging, const char *name, const void *bytes, size_t size)
{
	int fd = create(staging, name);

	if (fd < 0)
		return errno == EEXIST || fail_write(staging);
	return finish_file(staging, fd, write_all(fd, bytes, size) || fail_write(staging));
}

static bool copy_bytes(struct staging *staging, int to, int from, const char *source, void *buffer)
{
	for (off_t done = 0;;) {
		ssize_t got = TEMP_FAILURE_RETRY(pread(from, buffer, COPY_SIZE, done));

		if (got <= 0)
			return !got || fail_read(staging->error, source);
		if (!write_all(to, buffer, (size_t)got))
			return fail_write(staging);
		done += got;
	}
}

bool staging_copy(struct staging *staging, const char *name, int fd, const char *source)
{
	int to = create(staging, name);

	if (to < 0)
		return errno == EEXIST || fail_write(staging);

	void *buffer = malloc(COPY_SIZE);
	bool copied =
		buffer ? copy_bytes(staging, to, fd, source, buffer) : fail_memory(staging->error);

	free(buffer);
	return finish_file(staging, to, copied);
}

bool staging_copy_code(struct staging *staging, const char *name, struct file_copy *file)
{
	int to = create(staging, name);

	if (to < 0)
		return errno == EEXIST || fail_write(staging);

	void *buffer = malloc(COPY_SIZE);
	bool copied = buffer || fail_memory(staging->error);

	for (uint64_t done = 0; copied && done < file->size; done += COPY_SIZE) {
		size_t size = MIN(file->size - done, COPY_SIZE);

		copied = file_copy_read(file, buffer, done, size)
				 ? write_all(to, buffer, size) || fail_write(staging)
				 : file_copy_check(file, staging->error);
	}
	free(buffer);
	return finish_file(staging, to, copied);
}

static bool copy_entry(struct staging *staging, const char *path, const char *name)
{
	uint64_t size;
	int fd = open_regular(path, &size);

	if (fd < 0)
		return fail_read(staging->error, path);

	bool copied = staging_copy(staging, name, fd, path);

	close(fd);
	return copied;
}

struct tree_copy {
	struct staging *staging;
	struct stat own; /* the staging folder, which may lie in the tree */
	char path[PATH_MAX];
	size_t top_length;
	bool has_error;
};

static entry_visitor copy_branch;

static bool copy_folder(struct tree_copy *copy)
{
	int folder = open(copy->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	bool copied = (folder >= 0 && each_entry(folder, copy_branch, copy)) ||
		      (!copy->has_error && fail_read(copy->staging->error, copy->path));

	if (folder >= 0)
		close(folder);
	return copied;
}

/* A link to a file is followed, and one to a folder is not. */
static bool copy_branch(void *context, int folder, const char *name)
{
	struct tree_copy *copy = context;
	size_t length = strlen(copy->path);
	struct stat status;
	bool copied = true;

	errno = ENAMETOOLONG;
	if (length + strlen(name) + 2 > PATH_MAX ||
	    fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW))
		return false;
	sprintf(copy->path + length, "/%s", name);
	if (S_ISDIR(status.st_mode))
		copied = (status.st_dev == copy->own.st_dev && status.st_ino == copy->own.st_ino) ||
			 copy_folder(copy);
	else if (!stat(copy->path, &status) && S_ISREG(status.st_mode))
		copied = copy_entry(copy->staging, copy->path, copy->path + copy->top_length);
	copy->path[length] = '\0';
	copy->has_error = !copied;
	return copied;
}

bool staging_copy_tree(struct staging *staging, const char *folder)
{
	struct tree_copy copy = { .staging = staging, .top_length = strlen(folder) };

	path_format(copy.path, "%s", folder); /* it fits, since it was opened */
	return (!stat(staging->root, &copy.own) || fail_write(staging)) && copy_folder(&copy);
}
