#include "decoder/history/history.h"

#include "decoder/history/jit.h"

#define STILL_RUNNING UINT64_MAX
#define IDLE_NAME "swapper" /* no record names the idle task */

const struct process *history_process(const struct history *history, int32_t pid)
{
	return vec_find(&history->processes, &history->process_index, (uint32_t)pid);
}

const struct thread *history_thread(const struct history *history, int32_t tid)
{
	return vec_find(&history->threads, &history->thread_index, (uint32_t)tid);
}

struct identity history_identity(const struct history *history, int32_t tid, uint64_t moment)
{
	const struct thread *thread = history_thread(history, tid);

	if (!thread)
		return (struct identity){ .pid = AUXFLOW_UNKNOWN, .comm = "" };

	size_t count = vec_count_at_most(&thread->identities, moment, moment);

	return thread->identities.items[count ? count - 1 : 0];
}

static bool process_has_code(const struct process *process)
{
	return process->epochs.count > 1 || process->epochs.items[0].space.root;
}

bool history_has_code(const struct history *history, int32_t tid)
{
	int32_t pid = history_identity(history, tid, UINT64_MAX).pid;
	const struct process *process = pid < 0 ? NULL : history_process(history, pid);

	return process && process_has_code(process);
}

static bool is_stranger(const struct history *history, int32_t tid)
{
	return !history_has_code(history, tid) &&
	       (!tid || !*history_identity(history, tid, UINT64_MAX).comm);
}

bool history_may_be_traced(const struct history *history, int32_t tid)
{
	if (!history->capture->traces_kernel)
		return history_has_code(history, tid);
	return !history->has_strangers || tid == AUXFLOW_UNKNOWN || !is_stranger(history, tid);
}

struct slice_range history_any_slices(const struct history *history, int32_t cpu, uint64_t moment)
{
	if (!history->capture->sideband_has_time || (size_t)cpu >= history->cpus.count ||
	    !history->cpus.items[cpu].slices.count)
		return (struct slice_range){ 0 };

	const struct cpu_history *past = &history->cpus.items[cpu];

	return (struct slice_range){
		past->slices.items + vec_count_at_most(&past->slices, end, moment),
		past->slices.items + past->slices.count,
	};
}

struct slice_range history_slices(const struct history *history, int32_t cpu, uint64_t moment)
{
	return history->has_switches ? history_any_slices(history, cpu, moment)
				     : (struct slice_range){ 0 };
}

/* ---- Address spaces ---- */

static struct process *need_process(struct history *history, int32_t pid)
{
	struct process *process = vec_find_or_add(&history->processes, &history->process_index,
						  (uint32_t)pid, (struct process){ .pid = pid });

	return process && (process->epochs.count ||
			   vec_push(&process->epochs,
				    (struct epoch){ .space = space_empty(&history->pool) }))
		       ? process
		       : NULL;
}

static bool start_epoch(struct process *process, uint64_t moment, struct space space)
{
	struct epoch *last = vec_last(&process->epochs);

	if (last->space.root && last->moment != moment)
		return vec_push(&process->epochs, (struct epoch){ moment, space });
	last->space = space; /* nothing can have run in it */
	return true;
}

static bool replay_map(struct history *history, const struct sideband *record)
{
	struct process *process = need_process(history, record->pid);
	struct mapping mapping = { .start = record->map.start,
				   .file_offset = record->map.file_offset,
				   .dso = &history->dsos[record->map.file] };

	if (__builtin_add_overflow(mapping.start, record->map.size, &mapping.end))
		mapping.end = UINT64_MAX;
	if (!process || mapping.end == mapping.start)
		return process;
	/* Of code that was named by address, only that address says whose it is. */
	mapping.dso->in_kernel |=
		mapping.dso->file->path ? mapping.start >> 63 : record->pid == PID_KERNEL;

	struct space *space = &vec_last(&process->epochs)->space;

	if (space_conflicts(space, &mapping) &&
	    !start_epoch(process, record->moment, space_copy(&history->pool, space)))
		return false;
	space_map(&history->pool, &vec_last(&process->epochs)->space, &mapping);
	return !history->pool.failed;
}

static bool replace_space(struct history *history, const struct sideband *record,
			  struct process *parent)
{
	struct space space = parent ? space_copy(&history->pool, &vec_last(&parent->epochs)->space)
				    : space_empty(&history->pool);
	struct process *process = need_process(history, record->pid);

	return process && start_epoch(process, record->moment, space);
}

/* ---- Threads ---- */

static struct thread *need_thread(struct history *history, int32_t pid, int32_t tid)
{
	struct thread *thread = vec_find_or_add(&history->threads, &history->thread_index,
						(uint32_t)tid, (struct thread){ .tid = tid });

	return thread && (thread->identities.count ||
			  vec_push(&thread->identities,
				   (struct identity){ .pid = pid, .comm = tid ? "" : IDLE_NAME }))
		       ? thread
		       : NULL;
}

static bool rename_thread(struct thread *thread, const struct sideband *record, const char *comm)
{
	struct identity *last = vec_last(&thread->identities);

	if (*last->comm || last->pid != record->pid)
		return vec_push(&thread->identities,
				(struct identity){ record->moment, record->pid, comm });
	last->comm = comm;
	return true;
}

static bool replay_fork(struct history *history, struct thread *child,
			const struct sideband *record)
{
	const char *comm = history_identity(history, record->fork.parent_tid, UINT64_MAX).comm;

	child->is_reused |= child->exited;
	child->exited = false;
	child->was_forked = record->moment && record->fork.inherits_maps;
	if (!rename_thread(child, record, comm))
		return false;
	if (record->pid == record->fork.parent_pid || record->pid != record->tid ||
	    !record->fork.inherits_maps)
		return true;
	return replace_space(history, record,
			     (struct process *)history_process(history, record->fork.parent_pid));
}

static bool replay_thread(struct history *history, const struct sideband *record)
{
	struct thread *thread = need_thread(history, record->pid, record->tid);

	if (!thread)
		return false;
	switch (record->type) {
	case SIDEBAND_COMM:
		return rename_thread(thread, record, record->comm.name) &&
		       (!record->comm.exec || replace_space(history, record, NULL));
	case SIDEBAND_FORK:
		return replay_fork(history, thread, record);
	case SIDEBAND_EXIT:
		thread->exited = true;
		return true;
	case SIDEBAND_SWITCH_OUT:
		thread->preempted += record->context_switch.preempted;
		thread->blocked += !record->context_switch.preempted;
		return true;
	default:
		return true;
	}
}

/* ---- Slices ---- */

static struct slice *running_slice(struct cpu_history *cpu)
{
	return cpu->slices.count && vec_last(&cpu->slices)->end == STILL_RUNNING
		       ? vec_last(&cpu->slices)
		       : NULL;
}

static bool arrive(struct cpu_history *cpu, int32_t tid, uint64_t moment)
{
	struct slice *running = running_slice(cpu);

	if (running && running->tid == tid)
		return true;
	if (running)
		running->end = moment;
	return tid < 0 || vec_push(&cpu->slices,
				   (struct slice){ moment, STILL_RUNNING, tid, .entered = moment });
}

/* Records are missing since the last one, so anyone may have run until @moment. */
static bool lose_track(struct cpu_history *cpu, uint64_t moment)
{
	struct slice *running = running_slice(cpu);

	if (running)
		running->end = cpu->last_record;
	return vec_push(&cpu->slices, (struct slice){ cpu->last_record, moment, AUXFLOW_UNKNOWN,
						      .entered = cpu->last_record });
}

/* A LOST record names who ran just then, but the switch-out may be among those that it lost. */
static bool switch_in(struct cpu_history *cpu, const struct sideband *record)
{
	struct slice *running = running_slice(cpu);

	if (running && running->begin == cpu->last_loss && running->begin < record->moment)
		running->end = record->moment;
	else if (running && running->tid == record->tid && cpu->awaits_arrival)
		running->entered = record->moment;
	cpu->awaits_arrival = false;
	return arrive(cpu, record->tid, record->moment);
}

/* A thread that is not the leader takes the leader's number when it calls exec. */
static bool take_over_leader(const struct history *history, struct cpu_history *cpu,
			     const struct sideband *record)
{
	const struct slice *running = running_slice(cpu);

	return !running ||
	       history_identity(history, running->tid, record->moment).pid != record->pid ||
	       arrive(cpu, record->tid, record->moment);
}

static bool leave(struct cpu_history *cpu, const struct sideband *record)
{
	struct slice *running = running_slice(cpu);
	uint64_t last_end = cpu->slices.count ? vec_last(&cpu->slices)->end : 0;
	bool noted = true;

	/* A thread that has exited leaves with tid -1. */
	if (running && (running->tid == record->tid || record->tid < 0)) {
		running->end = record->moment;
		running->blocked = !record->context_switch.preempted;
	} else if (running) {
		noted = lose_track(cpu, record->moment);
	} else if (record->tid >= 0) {
		noted = vec_push(&cpu->slices, (struct slice){ last_end, record->moment,
							       record->tid, .entered = last_end });
	}
	cpu->awaits_arrival = record->context_switch.cpu_wide;
	return noted && (!record->context_switch.cpu_wide ||
			 arrive(cpu, record->context_switch.other_tid, record->moment));
}

static bool replay_cpu(struct history *history, const struct sideband *record, bool cpu_wide)
{
	while (history->cpus.count <= (size_t)record->cpu)
		if (!vec_push(&history->cpus, (struct cpu_history){ 0 }))
			return false;

	struct cpu_history *cpu = &history->cpus.items[record->cpu];
	struct slice *running = running_slice(cpu);
	bool replayed = true;

	/* Nothing else says that the thread was away. */
	if (record->type == SIDEBAND_TRACE_START && running && !history->has_switches)
		running->end = record->moment;
	if (record->type == SIDEBAND_TRACE_START || record->type == SIDEBAND_SWITCH_IN)
		replayed = switch_in(cpu, record);
	else if (record->type == SIDEBAND_SWITCH_OUT)
		replayed = leave(cpu, record);
	else if (record->type == SIDEBAND_COMM && record->comm.exec)
		replayed = take_over_leader(history, cpu, record);
	else if (record->type == SIDEBAND_LOST)
		replayed = vec_push(&history->losses,
				    (struct record_loss){ cpu->last_record, record }) &&
			   lose_track(cpu, record->moment) &&
			   arrive(cpu, record->tid, record->moment);
	else if (record->type == SIDEBAND_EXIT && !cpu_wide && running &&
		 running->tid == record->tid)
		running->end = record->moment; /* a task's own events do not see its last switch */
	history->has_starts |= record->type == SIDEBAND_TRACE_START;
	cpu->may_have_traced |=
		record->type == SIDEBAND_TRACE_START || record->type == SIDEBAND_LOST;
	if (record->type == SIDEBAND_LOST)
		cpu->last_loss = record->moment;
	cpu->last_record = record->moment;
	return replayed;
}

/* ---- Replay ---- */

DEFINE_ORDER(compare_moments, const struct sideband *,
	     COMPARE((*a)->moment, (*b)->moment) ?: COMPARE(*a, *b))

static bool replay(struct history *history, const struct capture *capture,
		   const struct jit_maps *jit)
{
	VEC(const struct sideband *) in_order = { 0 };
	bool replayed = vec_reserve(&in_order, capture->sideband.count), cpu_wide = false;

	for (size_t i = 0; replayed && i < capture->sideband.count; i++) {
		const struct sideband *record = &capture->sideband.items[i];

		if (!jit_maps_replace(jit, capture, record))
			in_order.items[in_order.count++] = record;
		if (record->type == SIDEBAND_SWITCH_IN || record->type == SIDEBAND_SWITCH_OUT) {
			history->has_switches |= capture->sideband_has_time && record->cpu >= 0;
			cpu_wide |= record->context_switch.cpu_wide;
		}
	}
	vec_sort(&in_order, compare_moments);
	for (size_t i = 0, j = 0; replayed && i + j < in_order.count + jit->maps.count;) {
		bool jit_is_next = j < jit->maps.count &&
				   (i == in_order.count ||
				    jit->maps.items[j].moment < in_order.items[i]->moment);
		const struct sideband *record =
			jit_is_next ? &jit->maps.items[j++] : in_order.items[i++];

		replayed = (record->type != SIDEBAND_MAP || replay_map(history, record)) &&
			   (record->pid < 0 || record->tid < 0 || replay_thread(history, record)) &&
			   (record->cpu < 0 || record->cpu >= MAX_CPUS || !record->moment ||
			    replay_cpu(history, record, cpu_wide));
	}
	vec_free(&in_order);
	return replayed;
}

bool history_init(struct history *history, struct capture *capture, struct auxflow_code *store)
{
	uint32_t epochs = 1, with_code = 0;

	*history = (struct history){ .store = store_retain(store),
				     .capture = capture,
				     .sole_process = AUXFLOW_UNKNOWN };
	history->dsos =
		calloc(capture->code_files.count + MAX_UNMAPPED_PARTS, sizeof *history->dsos);
	if (!history->dsos)
		return false;
	vec_foreach (file, &capture->code_files) {
		struct dso *dso = &history->dsos[history->dso_count++];

		dso->file = file;
		dso->capture = capture;
		dso->kernel = &history->kernel;
		if (file->kind == CODE_KERNEL && !history->kernel.main)
			history->kernel.main = dso;
	}
	history->dso_count += unmapped_code_add(store, &history->kernel, capture,
						history->dsos + history->dso_count);

	struct jit_maps jit;
	bool replayed = jit_maps_init(&jit, capture, store, history->dsos) &&
			replay(history, capture, &jit);

	jit_maps_deinit(&jit);
	if (!replayed)
		return false;
	vec_foreach (thread, &history->threads)
		history->has_strangers |= thread->tid && is_stranger(history, thread->tid);
	vec_foreach (process, &history->processes) {
		process->first_epoch_id = epochs;
		epochs += (uint32_t)process->epochs.count;
		if (process->pid >= 0 && process_has_code(process))
			history->sole_process = with_code++ ? AUXFLOW_UNKNOWN : process->pid;
	}
	history->has_strangers &= with_code > 0;
	return true;
}

void history_deinit(struct history *history)
{
	for (size_t i = 0; i < history->dso_count; i++) {
		free(history->dsos[i].path);
		patches_destroy(history->dsos[i].patches);
	}
	vec_foreach (process, &history->processes)
		vec_free(&process->epochs);
	vec_foreach (thread, &history->threads)
		vec_free(&thread->identities);
	vec_foreach (cpu, &history->cpus)
		vec_free(&cpu->slices);
	free(history->dsos);
	kernel_files_deinit(&history->kernel);
	vec_free(&history->processes);
	vec_free(&history->threads);
	vec_free(&history->cpus);
	vec_free(&history->losses);
	index_map_free(&history->process_index);
	index_map_free(&history->thread_index);
	space_pool_free(&history->pool);
	store_release(history->store);
}
