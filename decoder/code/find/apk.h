/* Android maps a library straight from the APK, a zip file, in which it is stored uncompressed. */
#pragma once

#include "decoder/code/store.h"

struct apk_member {
	struct image *image; /* NULL if there is no such library */
	uint64_t offset;     /* of its first byte in the APK */
};

/* The one called @name, or if that is NULL, that holds @offset. The caller holds the lock. */
struct apk_member apk_find(struct auxflow_code *store, const struct image *apk, const char *name,
			   uint64_t offset);
