#include "library/sized.h"

#include <string.h>

enum {
	LARGEST_LIKELY = 4096
};

bool adopt(void *ours, size_t our_size, const void *theirs, struct auxflow_error *error)
{
	size_t size = theirs ? *(const size_t *)theirs : 0;

	memset(ours, 0, our_size);
	if (!theirs)
		return true;
	if (!size || size % sizeof size || size > LARGEST_LIKELY)
		return fail(error, AUXFLOW_ERROR_OPTION,
			    "set `size` in the options to their sizeof");
	memcpy(ours, theirs, MIN(size, our_size));
	for (size_t i = our_size; i < size; i++)
		if (((const char *)theirs)[i])
			return fail(error, AUXFLOW_ERROR_OPTION,
				    "an option is set that needs a newer libauxflow");
	return true;
}
