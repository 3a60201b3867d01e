/*
 * The CPU whose clock is earliest takes the thread that has waited longest, and runs a whole slice.
 * So threads migrate all the time, and slices of different CPUs overlap in simulated time.
 */
#include "encode/scheduler.h"

#include "code/code.h"
#include "encode/driver.h"
#include "encode/slice.h"
#include "encode/system.h"
#include "hardware/clock.h"

enum {
	/* On each side of a switch record. PT's coarse time must tell on which side code ran. */
	SWITCH_TICKS = 2400,
	SLEEP_TICKS = 20000,
};

static const struct task idle_task = { 0, 0 };
static const struct task perf_task = { 4000, 4000 };

struct cpu {
	uint64_t time;
	/* A CPU-wide record names the next task, so it waits here until that is chosen. */
	struct moment leaving;
	unsigned leaving_misc; /* 0 if no record waits */
};

static struct {
	struct workload *workload;
	struct ring *rings;
	struct cpu *cpus;
	struct thread **queue; /* circular, with room for every thread */
	size_t queue_front, queue_length;
} scheduler;

static void enqueue(struct thread *thread, uint64_t ready_at)
{
	size_t back = scheduler.queue_front + scheduler.queue_length++;
	scheduler.queue[back % scheduler.workload->thread_count] = thread;
	thread->ready_at = ready_at;
}

static struct thread *dequeue(void)
{
	scheduler.queue_length--;
	return scheduler.queue[scheduler.queue_front++ % scheduler.workload->thread_count];
}

static struct slice begin_slice(struct thread *thread)
{
	uint32_t cpu = 0;
	uint64_t others_time = UINT64_MAX;
	for (uint32_t i = 1; i < options.cpus; i++) {
		uint64_t time = scheduler.cpus[i].time, earliest = scheduler.cpus[cpu].time;
		others_time = MIN(others_time, MAX(time, earliest));
		if (time < earliest)
			cpu = i;
	}
	struct ring *ring = &scheduler.rings[options.per_thread ? thread->index : cpu];
	struct source *source = driver_source(ring);
	/* A shared ETR is drained only while all of its CPUs are stopped. */
	uint64_t time = MAX(scheduler.cpus[cpu].time, source->sink->drained_at);
	return (struct slice){
		.thread = thread,
		.source = source,
		.now = { ring, thread->task, cpu, MAX(time, thread->ready_at) },
		.others_time = others_time,
	};
}

static void emit_cpu_wide_switch(struct moment at, unsigned misc, struct task next)
{
	struct task previous = at.task;
	emit_switch(&at, misc, next);
	at.task = next;
	emit_switch(&at, 0, previous);
}

static void emit_waiting_switch(struct cpu *cpu, struct task next)
{
	if (cpu->leaving_misc)
		emit_cpu_wide_switch(cpu->leaving, cpu->leaving_misc, next);
	cpu->leaving_misc = 0;
}

static void record_switch_in(const struct moment *at)
{
	struct cpu *cpu = &scheduler.cpus[at->cpu];
	if (options.switches == SWITCH_TASK)
		emit_switch(at, 0, idle_task);
	if (options.switches != SWITCH_CPU_WIDE)
		return;

	if (cpu->leaving_misc && cpu->time == at->time && cpu->leaving.task.tid != at->task.tid) {
		emit_waiting_switch(cpu, at->task);
		return;
	}
	emit_waiting_switch(cpu, idle_task);
	struct moment idle = *at;
	idle.task = idle_task;
	emit_cpu_wide_switch(idle, MISC_SWITCH_OUT | MISC_SWITCH_OUT_PREEMPT, at->task);
}

/* Returns the record's misc field. */
static unsigned note_switch_out(struct thread *thread, enum slice_end end)
{
	thread->preempted += end == SLICE_PREEMPTED;
	thread->voluntary += end != SLICE_PREEMPTED;
	return MISC_SWITCH_OUT | (end == SLICE_PREEMPTED ? MISC_SWITCH_OUT_PREEMPT : 0);
}

static void record_switch_out(struct thread *thread, const struct moment *at, enum slice_end end)
{
	/* The events of a task end with it, before its last switch. */
	if (!options.switches || (end == SLICE_EXITED && options.switches == SWITCH_TASK))
		return;
	unsigned misc = note_switch_out(thread, end);
	if (options.switches == SWITCH_TASK) {
		emit_switch(at, misc, idle_task);
	} else {
		scheduler.cpus[at->cpu].leaving = *at;
		scheduler.cpus[at->cpu].leaving_misc = misc;
	}
}

static void load_run(struct thread *thread, struct moment *at)
{
	const struct run *run = thread->cursor.run;
	if (!options.remap || !thread->has_started) {
		thread->comm = run->comm;
		at->time += SWITCH_TICKS;
		emit_exec(at, run->comm);
	}
	code_load(at, run, thread->has_started ? run - 1 : NULL);
	thread->needs_maps = false;
}

static void start_children(struct thread *parent, struct moment *at)
{
	const struct workload *workload = scheduler.workload;
	for (size_t i = parent->index + 1; i < workload->thread_count; i++) {
		struct thread *child = &workload->threads[i];
		if (child->creator != parent)
			continue;
		at->time += SWITCH_TICKS;
		emit_fork(at, child->task);
		enqueue(child, at->time + SWITCH_TICKS);
	}
}

/* From just after its switch-in until just before its switch-out. */
static enum slice_end run_thread(struct slice *slice)
{
	struct thread *thread = slice->thread;
	struct moment *now = &slice->now;
	if (options.unknown_records)
		emit_unknown(now);
	if (thread->needs_maps)
		load_run(thread, now);
	if (!thread->has_started)
		start_children(thread, now);
	thread->has_started = true;
	now->time += random_around(SWITCH_TICKS);

	enum slice_end end = slice_run(slice);

	if (options.enters_kernel)
		system_schedule(slice);
	else
		now->time += random_around(SWITCH_TICKS);
	if (end == SLICE_EXITED)
		emit_exit(now, thread->creator ? thread->creator->task : perf_task);
	return end;
}

static void wait_for_turn(struct thread *thread, uint64_t time, enum slice_end end)
{
	if (end != SLICE_EXITED)
		enqueue(thread,
			time + random_around(end == SLICE_BLOCKED ? SLEEP_TICKS : SWITCH_TICKS));
}

static void end_slice(struct slice *slice)
{
	driver_switch_out(slice->source, &slice->now);
	scheduler.cpus[slice->now.cpu].time = slice->now.time;
	slice_wake_perf(slice);
}

static void run_slice(struct thread *thread)
{
	struct slice slice = begin_slice(thread);
	record_switch_in(&slice.now);

	enum slice_end end = run_thread(&slice);

	wait_for_turn(thread, slice.now.time, end);
	record_switch_out(thread, &slice.now, end);
	end_slice(&slice);
}

/* The thread that takes the CPU over while tracing stays on, or NULL. */
static struct thread *take_successor(const struct slice *slice, enum slice_end end)
{
	const struct thread *next =
		scheduler.queue[scheduler.queue_front % scheduler.workload->thread_count];
	bool may_go_on = !options.per_thread && scheduler.queue_length && end != SLICE_EXITED &&
			 !source_is_full(slice->source);
	return may_go_on && next->ready_at <= slice->now.time && random_one_in(2) ? dequeue()
										  : NULL;
}

/*
 * In a traced kernel the records lie on each side of the switch, and tracing starts before the one
 * and stops after the other. The switch-in always has its own time.
 */
static void run_slices_with_kernel(struct thread *thread)
{
	struct slice slice = begin_slice(thread);
	struct moment *now = &slice.now;
	bool cpu_wide = options.switches == SWITCH_CPU_WIDE;
	struct task previous = idle_task;
	if (cpu_wide)
		emit_switch(&(struct moment){ now->ring, idle_task, now->cpu, now->time },
			    MISC_SWITCH_OUT | MISC_SWITCH_OUT_PREEMPT, thread->task);
	now->time += SWITCH_TICKS;
	system_start_tracing(&slice);
	while (thread) {
		if (options.switches)
			emit_switch(now, 0, previous);

		enum slice_end end = run_thread(&slice);
		struct thread *next = take_successor(&slice, end);

		previous = thread->task;
		if (options.switches && (cpu_wide || end != SLICE_EXITED))
			emit_switch(now, note_switch_out(thread, end),
				    next ? next->task : idle_task);
		if (next)
			system_switch(&slice, next);
		else
			system_stop_tracing(&slice);
		wait_for_turn(thread, now->time, end);
		thread = next;
	}
	now->time += SWITCH_TICKS;
	end_slice(&slice);
	if (cpu_wide)
		emit_switch(&(struct moment){ now->ring, idle_task, now->cpu, now->time }, 0,
			    previous);
}

void scheduler_run(struct workload *workload, struct ring *rings)
{
	scheduler.workload = workload;
	scheduler.rings = rings;
	scheduler.cpus = allocate(options.cpus, sizeof(*scheduler.cpus));
	scheduler.queue = allocate(workload->thread_count, sizeof(*scheduler.queue));
	for (size_t i = 0; i < workload->thread_count; i++)
		if (!workload->threads[i].creator)
			enqueue(&workload->threads[i], CLOCK_START + random_around(SWITCH_TICKS));

	while (scheduler.queue_length)
		(options.enters_kernel ? run_slices_with_kernel : run_slice)(dequeue());
	for (size_t cpu = 0; cpu < options.cpus; cpu++)
		emit_waiting_switch(&scheduler.cpus[cpu], idle_task);
	driver_finish();
}
