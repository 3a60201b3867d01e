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

static struct auxflow_code *new_store(const struct arguments *arguments)
{
	struct auxflow_error error;

	struct auxflow_code *code = create_code(arguments, &error);

	/* No capture could be converted as asked, and the manifest lets a later run go on. */
	if (!code)
		exit((int)report_error(&error));
	return code;
}

struct shared_code *shared_code_create(const struct arguments *arguments)
{
	struct shared_code *shared = checked(calloc(1, sizeof *shared));

	shared->arguments = arguments;
	shared->code = new_store(arguments);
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
	return auxflow_code_memory(shared->code) >
	       shared->arguments->batch.code_megabytes * 1000000;
}

static void renew_if_full(struct shared_code *shared)
{
	pthread_rwlock_wrlock(&shared->lock);
	if (is_full(shared)) {
		auxflow_code_release(shared->code);
		shared->code = new_store(shared->arguments);
	}
	pthread_rwlock_unlock(&shared->lock);
}

struct auxflow_capture *shared_code_open(struct shared_code *shared, const char *path,
					 struct auxflow_error *error)
{
	pthread_rwlock_rdlock(&shared->lock);
	if (is_full(shared)) {
		pthread_rwlock_unlock(&shared->lock);
		renew_if_full(shared);
		pthread_rwlock_rdlock(&shared->lock);
	}
	struct auxflow_capture *capture = auxflow_open(path, shared->code, error);

	pthread_rwlock_unlock(&shared->lock);
	return capture;
}
