/* The input is a perf.data file. */
#include "decoder/base/file.h"
#include "tests/fuzz/reading.h"

#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char path[32];
	int fd = memfd_create("input", 0);

	require(fd >= 0 && write_all(fd, data, size));
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	exercise_reader(path);
	close(fd);
	return 0;
}
