#include "decoder/base/file.h"

#include <errno.h>
#include <unistd.h>

bool read_exactly(int fd, void *buffer, size_t size, uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = TEMP_FAILURE_RETRY(
			pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done)));

		if (got == 0)
			errno = ENODATA;
		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

bool write_all(int fd, const void *buffer, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t put =
			TEMP_FAILURE_RETRY(write(fd, (const char *)buffer + done, size - done));

		if (put < 0)
			return false;
		done += (size_t)put;
	}
	return true;
}
