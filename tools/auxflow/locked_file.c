#include "locked_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "util.h"

int open_locked(const char *path, struct stat *status)
{
	for (;;) {
		int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
		struct stat named;

		if (fd < 0)
			return -1;
		if (flock(fd, LOCK_EX) != 0 || fstat(fd, status) != 0) {
			close(fd);
			return -1;
		}
		if (lstat(path, &named) == 0 && same_file(status, &named))
			return fd;
		close(fd);
	}
}
