/* The input is a perf.data file. */
#include "tests/fuzz/reading.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct memory_file file = memory_file(data, size);

	exercise_reader(file.path);
	close(file.fd);
	return 0;
}
