#include "address_space.h"

#include <malloc.h>
#include <pthread.h>
#include <sys/resource.h>

enum {
	/* glibc reserves this for each thread that allocates, up to eight times for each CPU. */
	ARENA_BYTES = 64 << 20,
	/* It is what glibc gives threads under `ulimit -s unlimited`. */
	STACK_BYTES = 2 << 20,
};

void spare_address_space(void)
{
	struct rlimit limit;
	pthread_attr_t attributes;

	if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
		return;
	rlim_t arenas = limit.rlim_cur / 8 / ARENA_BYTES;

	if (arenas < 1024)
		mallopt(M_ARENA_MAX, (int)arenas + 1);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	pthread_setattr_default_np(&attributes);
	pthread_attr_destroy(&attributes);
}
