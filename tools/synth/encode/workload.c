#include "encode/workload.h"

#include "code/code.h"
#include "encode/options.h"

enum {
	FIRST_TID = 4100
};

static void load_runs(struct workload *workload)
{
	workload->runs = allocate(options.run_count, sizeof(*workload->runs));
	for (size_t i = 0; i < options.run_count; i++) {
		run_load(&workload->runs[i], options.runs[i]);
		enum arch arch = workload->runs[i].arch;
		if (arch_is_x86(arch) != traces_x86() || (options.protocol && arch != ARCH_ARM))
			die_usage("%s is of another architecture than --trace", options.runs[i]);
		vec_foreach (block, &workload->runs[i].blocks)
			if (block->end == END_XABORT && options.unit == TRACE_BTS)
				die_usage("BTS is not made of transactions, which %s has",
					  options.runs[i]);
	}
}

static struct thread *add_thread(struct workload *workload, const struct run *first_run,
				 const struct run *last_run, struct thread *creator)
{
	uint32_t index = (uint32_t)workload->thread_count++;
	workload->threads[index] = (struct thread){
		.index = index,
		.task = { FIRST_TID + index, FIRST_TID + index },
		.creator = creator,
		.comm = first_run->comm,
		.last_run = last_run,
		.cursor = run_begin(first_run),
		.needs_maps = !creator,
		.has_run_on = allocate(options.cpus, sizeof(bool)),
	};
	return &workload->threads[index];
}

static void add_copies(struct workload *workload, const struct run *first_run,
		       const struct run *last_run)
{
	struct thread *parent = NULL;
	for (uint64_t copy = 0; copy < options.copies; copy++) {
		struct thread *leader = add_thread(workload, first_run, last_run, parent);
		if (options.fork && !parent)
			parent = leader;
		for (uint64_t i = 1; i < options.threads; i++)
			add_thread(workload, first_run, last_run, leader)->task.pid =
				leader->task.pid;
	}
}

void workload_create(struct workload *workload)
{
	load_runs(workload);
	code_prepare(workload->runs);
	const struct run *runs = workload->runs;
	workload->threads = allocate(options.run_count * options.copies * options.threads,
				     sizeof(*workload->threads));
	if (options.exec || options.remap)
		add_copies(workload, runs, runs + options.run_count - 1);
	else
		for (size_t i = 0; i < options.run_count; i++)
			add_copies(workload, &runs[i], &runs[i]);
}

enum syscall_result thread_finish_syscall(struct thread *thread)
{
	const struct run *run = thread->cursor.run;
	thread->done_in_block = 0;
	if (!run_at_last_block(&thread->cursor)) {
		run_advance(&thread->cursor);
		return SYSCALL_RETURNS;
	}
	if (++thread->repeats_done < options.repeat) {
		thread->cursor = run_begin(run);
		return SYSCALL_RETURNS;
	}
	if (run == thread->last_run)
		return SYSCALL_EXITS;
	thread->cursor = run_begin(run + 1);
	thread->repeats_done = 0;
	thread->needs_maps = true;
	return SYSCALL_LOADS_RUN;
}
