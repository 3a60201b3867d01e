#include "locked_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "util.h"

static bool has_name(const struct stat *status, const char *path)
{
	struct stat named;

	return lstat(path, &named) == 0 && same_file(status, &named);
}

bool lock_if_named(int fd, const char *path, struct stat *status)
{
	return flock(fd, LOCK_EX) == 0 && fstat(fd, status) == 0 && has_name(status, path);
}

static int open_with_lock(const char *path, int how, struct stat *status)
{
	for (;;) {
		int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);

		if (fd < 0)
			return -1;
		if (flock(fd, how) != 0 || fstat(fd, status) != 0) {
			close(fd);
			return -1;
		}
		if (has_name(status, path))
			return fd;
		close(fd);
	}
}

int open_locked(const char *path, struct stat *status)
{
	return open_with_lock(path, LOCK_EX, status);
}

int try_open_locked(const char *path, struct stat *status)
{
	return open_with_lock(path, LOCK_EX | LOCK_NB, status);
}

void await_unlocked(const char *path)
{
	int fd = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);

	if (fd >= 0) {
		flock(fd, LOCK_EX);
		close(fd);
	}
}
