/* The input is formatter frames. */
#include "tests/unit/plain_frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!frames_unpack_plainly(data, MIN(size, BLOCK_SIZE), size % 2 ? 0x10 : ID_NOT_YET_KNOWN))
		abort();
	return 0;
}
