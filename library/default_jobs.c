#include <sched.h>

#include "auxflow.h"

unsigned auxflow_default_jobs(void)
{
	cpu_set_t sets[8]; /* one holds 1,024 CPUs; Linux allows 8,192 */

	if (sched_getaffinity(0, sizeof sets, sets) != 0)
		return 1;
	return (unsigned)CPU_COUNT_S(sizeof sets, sets);
}
