/* Downloads by build id from the servers in DEBUGINFOD_URLS. */
#pragma once

#include "decoder/code/store.h"

enum download {
	DOWNLOAD_CODE,
	DOWNLOAD_DEBUG_FILE,
};

/* The file, now in debuginfod's cache, or NULL. The caller holds the store's lock. */
struct image *debuginfod_download(struct auxflow_code *store, const struct build_id *id,
				  enum download what);
void debuginfod_destroy(struct debuginfod *debuginfod);
