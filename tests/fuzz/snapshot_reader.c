/* The input is the files of a snapshot directory, with a form feed between them. */
#include "decoder/base/file.h"
#include "formats/input.h"
#include "tests/fuzz/reading.h"

#include <fcntl.h>
#include <unistd.h>

static const char *const names[] = { "snapshot.ini", "t", "a", "b", "c", "d", "e" };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char folder[] = "/tmp/auxflow-fuzz-XXXXXX", path[PATH_MAX];

	/* Keeps every path inside the folder. */
	if (!size || memchr(data, '/', size))
		return 0;
	require(mkdtemp(folder));
	for (size_t i = 0, at = 0; i < ARRAY_COUNT(names) && at < size; i++) {
		const uint8_t *end = memchr(data + at, '\f', size - at);
		size_t length = end ? (size_t)(end - data) - at : size - at;

		require(join_path(path, folder, names[i]));

		int fd = creat(path, 0600);

		require(fd >= 0 && write_all(fd, data + at, length));
		close(fd);
		at += length + 1;
	}
	exercise_reader(folder);
	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		if (join_path(path, folder, names[i]))
			unlink(path);
	rmdir(folder);
	return 0;
}
