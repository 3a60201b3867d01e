#include "encode/encode.h"

#include "encode/driver.h"
#include "encode/report.h"
#include "encode/scheduler.h"
#include "encode/truth.h"

static struct ring *create_rings(const struct workload *workload, size_t count)
{
	struct ring *rings = rings_create(count);
	for (uint32_t i = 0; i < count; i++) {
		if (options.per_thread)
			rings[i].tid = workload->threads[i].task.tid;
		else
			rings[i].cpu = i;
	}
	return rings;
}

void encode_command(int argc, char **argv)
{
	static struct workload workload;
	options_parse(argc, argv);
	random_seed(options.seed);
	workload_create(&workload);

	size_t ring_count = options.per_thread ? workload.thread_count : options.cpus;
	struct ring *rings = create_rings(&workload, ring_count);
	driver_create(ring_count);
	rings_begin(workload.runs);
	scheduler_run(&workload, rings);
	rings_end();

	report_write(&workload);
	if (options.truth)
		truth_write(&workload);
}
