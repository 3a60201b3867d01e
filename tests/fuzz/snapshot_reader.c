/* The input is the files of a snapshot directory, with a form feed between them. */
#include "tests/fuzz/folder.h"
#include "tests/fuzz/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "snapshot.ini", "t", "a", "b", "c", "d", "e", NULL };
	struct folder folder;

	/* Keeps every path inside the folder. */
	if (!size || memchr(data, '/', size))
		return 0;
	fill_folder(&folder, names, "\f", data, size);
	exercise_reader(folder.path);
	remove_folder(&folder);
	return 0;
}
