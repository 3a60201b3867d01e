#include "decoder/flow/filter.h"

#include "decoder/code/sections.h"

static bool is_listed(const struct auxflow_ids *list, int32_t id)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->ids[i] == id)
			return true;
	return !list->count;
}

/* Linux keeps only the start of a long name. */
static bool is_called(const char *comm, const char *name)
{
	enum {
		KEPT_BY_LINUX = 15
	};

	return !strcmp(name, comm) ||
	       (!strncmp(name, comm, KEPT_BY_LINUX) && strlen(comm) == KEPT_BY_LINUX);
}

static bool keeps_thread(const struct auxflow_options *options, int32_t pid, int32_t tid,
			 const char *comm)
{
	bool named = !options->comm_count;

	for (size_t i = 0; i < options->comm_count && !named; i++)
		named = is_called(comm, options->comms[i]);
	return named && is_listed(&options->tids, tid) && is_listed(&options->pids, pid);
}

bool filter_keeps_cpu(const struct auxflow_options *options, int32_t cpu)
{
	return is_listed(&options->cpus, cpu);
}

bool filter_keeps_context(const struct auxflow_options *options, const struct context *context)
{
	return filter_keeps_cpu(options, context->cpu) &&
	       keeps_thread(options, context->pid, context->tid, context->comm);
}

uint64_t filter_hides_until(const struct auxflow_options *options, const struct context *context)
{
	return filter_keeps_context(options, context) ? options->time_start
						      : options->time_end ?: UINT64_MAX;
}

bool filter_keeps_gap(const struct auxflow_options *options, const struct gap *gap,
		      const struct context *context)
{
	return (gap->cpu == AUXFLOW_UNKNOWN || filter_keeps_cpu(options, gap->cpu)) &&
	       (gap->tid == AUXFLOW_UNKNOWN ||
		keeps_thread(options, context->pid, gap->tid, context->comm)) &&
	       filter_keeps_time(options, gap->start.time, gap->end_time);
}

bool filter_may_keep_thread(const struct auxflow_options *options, const struct history *history,
			    int32_t tid)
{
	const struct thread *thread = history_thread(history, tid);

	if (!thread)
		return keeps_thread(options, AUXFLOW_UNKNOWN, tid, "");
	vec_foreach (identity, &thread->identities)
		if (keeps_thread(options, identity->pid, tid, identity->comm))
			return true;
	return false;
}

/* Go moves stacks between threads. A process's program is its lowest mapping. */
static bool runs_go(const struct history *history, int32_t pid)
{
	const struct process *process = history_process(history, pid);
	const struct mapping *lowest =
		process && process->epochs.count ? vec_last(&process->epochs)->space.root : NULL;

	while (lowest && lowest->left)
		lowest = lowest->left;

	const struct image *image =
		lowest && lowest->dso ? store_find(history->store, lowest->dso) : NULL;

	return image && image->is_elf && find_section(image, ".go.buildinfo").handle;
}

static int32_t pid_of(const struct history *history, int32_t tid)
{
	return history_identity(history, tid, UINT64_MAX).pid;
}

/* Those that are kept under any of their names, and those that they share stacks with. */
static bool list_threads(struct widened_filter *wide, const struct auxflow_options *options,
			 const struct history *history)
{
	struct index_map shares = { 0 }; /* by pid: 1 if its threads do */
	bool listed = true;

	vec_foreach (thread, &history->threads) {
		int32_t pid = pid_of(history, thread->tid);

		if (listed && filter_may_keep_thread(options, history, thread->tid) &&
		    index_map_get(&shares, (uint32_t)pid) == NO_INDEX)
			listed = index_map_put(&shares, (uint32_t)pid, runs_go(history, pid));
	}
	vec_foreach (thread, &history->threads) {
		bool is_kept = filter_may_keep_thread(options, history, thread->tid);

		if (!listed ||
		    (!is_kept &&
		     index_map_get(&shares, (uint32_t)pid_of(history, thread->tid)) != 1))
			continue;
		listed = vec_push(&wide->tids, thread->tid);
		wide->is_wider |= !is_kept || options->comm_count;
	}
	index_map_free(&shares);
	return listed;
}

bool filter_widen(struct widened_filter *wide, const struct auxflow_options *options,
		  const struct history *history)
{
	wide->options = *options;
	if ((options->tids.count || options->comm_count) && !list_threads(wide, options, history))
		return false;
	if (wide->is_wider) {
		wide->options.tids =
			(struct auxflow_ids){ .ids = wide->tids.items, .count = wide->tids.count };
		wide->options.comm_count = 0;
	}
	wide->options.time_start = wide->options.last = wide->options.cpus.count = 0;
	wide->is_wider |= options->time_start || options->last || options->cpus.count;
	return true;
}
