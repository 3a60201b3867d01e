#include "decoder/base/threads.h"

#include <pthread.h>
#include <stdlib.h>

void run_on_threads(unsigned count, void *(*work)(void *context), void *context)
{
	pthread_t *threads = count > 1 ? calloc(count - 1, sizeof *threads) : NULL;
	unsigned started = 0;

	while (threads && started < count - 1 &&
	       !pthread_create(&threads[started], NULL, work, context))
		started++;
	work(context);
	while (started)
		pthread_join(threads[--started], NULL);
	free(threads);
}
