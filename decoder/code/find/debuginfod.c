#include "decoder/code/find/debuginfod.h"

#include "decoder/base/lazy_library.h"
#include "decoder/code/store_problems.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <unistd.h>

struct debuginfod {
	LAZY_POINTER(debuginfod_begin);
	LAZY_POINTER(debuginfod_end);
	LAZY_POINTER(debuginfod_find_executable);
	LAZY_POINTER(debuginfod_find_debuginfo);
	struct lazy_library library;
	debuginfod_client *client;
};

static const struct lazy_symbol symbols[] = {
	LAZY_SYMBOL(struct debuginfod, debuginfod_begin),
	LAZY_SYMBOL(struct debuginfod, debuginfod_end),
	LAZY_SYMBOL(struct debuginfod, debuginfod_find_executable),
	LAZY_SYMBOL(struct debuginfod, debuginfod_find_debuginfo),
};

static struct debuginfod *need_client(struct auxflow_code *store)
{
	const char *urls = secure_getenv(DEBUGINFOD_URLS_ENV_VAR);

	if (!store->debuginfod && urls && *urls) {
		struct debuginfod *made = store->debuginfod = calloc(1, sizeof *made);

		if (store_check(store, made) &&
		    store_load_library(store, &made->library, "libdebuginfod.so.1", symbols,
				       ARRAY_COUNT(symbols), made, "DEBUGINFOD_URLS has no effect"))
			store_check(store, (made->client = made->debuginfod_begin()));
	}
	return store->debuginfod && store->debuginfod->client ? store->debuginfod : NULL;
}

struct image *debuginfod_download(struct auxflow_code *store, const struct build_id *id,
				  enum download what)
{
	struct debuginfod *api = id->size ? need_client(store) : NULL;
	char *path = NULL;

	if (!api)
		return NULL;

	int fd = what == DOWNLOAD_CODE
			 ? api->debuginfod_find_executable(api->client, id->bytes, id->size, &path)
			 : api->debuginfod_find_debuginfo(api->client, id->bytes, id->size, &path);

	if (!store_check(store, fd != -ENOMEM) || fd < 0)
		return NULL;
	close(fd);

	struct image *image = store_check(store, path) ? store_open(store, path) : NULL;

	free(path);
	return image;
}

void debuginfod_destroy(struct debuginfod *debuginfod)
{
	if (!debuginfod)
		return;
	if (debuginfod->client)
		debuginfod->debuginfod_end(debuginfod->client);
	lazy_library_close(&debuginfod->library);
	free(debuginfod);
}
