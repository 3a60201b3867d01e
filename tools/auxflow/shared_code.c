#include "shared_code.h"

#include <pthread.h>
#include <stdlib.h>

#include "session.h"

struct shared_code {
	const struct arguments *arguments;
	/* Held for reading while a capture opens; after that, the capture keeps its store alive. */
	pthread_rwlock_t lock;
	struct auxflow_code *code;
};

struct shared_code *shared_code_create(const struct arguments *arguments,
				       struct auxflow_error *error)
{
	struct auxflow_code *code = create_code(arguments, error);

	if (!code)
		return NULL;
	struct shared_code *shared = checked(calloc(1, sizeof *shared));

	shared->arguments = arguments;
	shared->code = code;
	pthread_rwlock_init(&shared->lock, NULL);
	return shared;
}

void shared_code_free(struct shared_code *shared)
{
	if (!shared)
		return;
	pthread_rwlock_destroy(&shared->lock);
	auxflow_code_release(shared->code);
	free(shared);
}

static bool is_full(const struct shared_code *shared)
{
	return !shared->code || auxflow_code_memory(shared->code) >
					shared->arguments->batch.code_megabytes * 1000000;
}

struct auxflow_capture *shared_code_open(struct shared_code *shared, const char *path,
					 struct auxflow_error *error)
{
	/* For when another thread fails to renew the store. */
	set_error(error, AUXFLOW_ERROR_READ,
		  "the files that --symfs, --vmlinux or --kallsyms name can no longer be read");
	pthread_rwlock_rdlock(&shared->lock);
	if (is_full(shared)) {
		pthread_rwlock_unlock(&shared->lock);
		pthread_rwlock_wrlock(&shared->lock);
		if (is_full(shared)) {
			auxflow_code_release(shared->code);
			shared->code = create_code(shared->arguments, error);
		}
		pthread_rwlock_unlock(&shared->lock);
		pthread_rwlock_rdlock(&shared->lock);
	}
	struct auxflow_capture *capture =
		shared->code
			? auxflow_open_input(path, &shared->arguments->input, shared->code, error)
			: NULL;

	pthread_rwlock_unlock(&shared->lock);
	return capture;
}
