/* What every fuzz target needs. */
#pragma once

#include "decoder/base/file.h"

#include <auxflow.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* No input may lead to the network, or to the user's build-id cache. */
int LLVMFuzzerInitialize(void)
{
	return unsetenv("DEBUGINFOD_URLS") | unsetenv("PERF_BUILDID_DIR") | unsetenv("HOME");
}

/* It says which check failed, as the compiler may give them all one call of abort(). */
#define require(condition) require_or_say(condition, #condition)

static inline void require_or_say(bool holds, const char *condition)
{
	if (holds)
		return;
	fprintf(stderr, "ERROR: this does not hold: %s\n", condition);
	abort();
}

static inline void require_explained(const struct auxflow_error *error)
{
	require(error->status != AUXFLOW_OK && error->message[0]);
}

struct memory_file {
	int fd;
	char path[32];
};

static inline struct memory_file memory_file(const void *bytes, size_t size)
{
	struct memory_file file = { .fd = memfd_create("input", 0) };

	require(file.fd >= 0 && write_all(file.fd, bytes, size));
	snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
	return file;
}

/* Output that no one reads. */
static inline FILE *nowhere(void)
{
	static FILE *out;

	out = out ? out : fopen("/dev/null", "w");
	require(out);
	return out;
}
