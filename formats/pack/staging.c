#include "formats/pack/staging.h"

#include "decoder/base/file.h"
#include "formats/input.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <unistd.h>

enum {
	COPY_SIZE = 1 << 20,
	OPEN_FOLDERS = 16,
};

static bool fail_write(const struct staging *staging)
{
	return fail(staging->error, AUXFLOW_ERROR_WRITE,
		    "cannot write %s: %s; check its path and the free space", staging->target,
		    strerror(errno));
}

static bool is_taken(const char *path)
{
	DIR *folder = opendir(path);
	size_t entries = 0;

	if (!folder)
		return !access(path, F_OK);
	while (entries <= 2 && readdir(folder))
		entries++;
	closedir(folder);
	return entries > 2;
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

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	remove(path);
	return 0;
}

bool staging_end(struct staging *staging, bool complete)
{
	if (complete && (!rename(staging->root, staging->target) || fail_write(staging)))
		return true;
	nftw(staging->root, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
	return false;
}

/* Gives -1 with errno set, which is EEXIST if the name is taken. */
static int create(const struct staging *staging, const char *name)
{
	char path[PATH_MAX];

	errno = ENAMETOOLONG;
	if (!path_under(path, staging->root, name))
		return -1;
	for (char *slash = path + strlen(staging->root);
	     *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0777); /* if this fails, so does the open */
		*slash = '/';
	}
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

bool staging_copy_tree(struct staging *staging, const char *folder)
{
	char top[PATH_MAX];
	char *tops[] = { top, NULL };
	FTS *walk = realpath(folder, top) ? fts_open(tops, FTS_PHYSICAL | FTS_NOCHDIR, NULL) : NULL;
	struct stat own, status;
	bool copied = true;

	if (!walk)
		return fail_read(staging->error, folder);
	if (stat(staging->root, &own))
		copied = fail_write(staging);
	for (FTSENT *entry; copied && (entry = fts_read(walk));) {
		if (stat(entry->fts_path, &status))
			continue;
		if (entry->fts_info == FTS_DNR)
			copied = (errno = entry->fts_errno,
				  fail_read(staging->error, entry->fts_path));
		else if (status.st_dev == own.st_dev && status.st_ino == own.st_ino)
			fts_set(walk, entry, FTS_SKIP);
		else if (S_ISREG(status.st_mode))
			copied =
				copy_entry(staging, entry->fts_path, entry->fts_path + strlen(top));
	}
	fts_close(walk);
	return copied;
}
