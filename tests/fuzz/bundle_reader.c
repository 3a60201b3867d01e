/* The input is the files of an lldb bundle, with a form feed between them. */
#include "tests/fuzz/folder.h"
#include "tests/fuzz/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "trace.json", "t", "s", "m", NULL };
	const uint8_t *end = size ? memchr(data, '\f', size) : NULL;
	size_t length = end ? (size_t)(end - data) : size;
	struct folder folder;

	/* Keeps every path inside the folder. */
	if (!size || memchr(data, '/', length) || memchr(data, '\\', length))
		return 0;
	fill_folder(&folder, names, "\f", data, size);
	exercise_reader(folder.path);
	remove_folder(&folder);
	return 0;
}
