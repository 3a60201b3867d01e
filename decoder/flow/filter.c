#include "decoder/flow/filter.h"

static bool is_listed(const struct auxflow_ids *list, int32_t id)
{
	for (size_t i = 0; i < list->count; i++)
		if (list->ids[i] == id)
			return true;
	return !list->count;
}

static bool keeps_thread(const struct auxflow_options *options, int32_t pid, int32_t tid,
			 const char *comm)
{
	bool named = !options->comm_count;

	for (size_t i = 0; i < options->comm_count && !named; i++)
		named = !strcmp(options->comms[i], comm);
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

bool filter_widen(struct widened_filter *wide, const struct auxflow_options *options,
		  const struct history *history)
{
	wide->options = *options;
	wide->options.time_start = wide->options.last = 0;
	wide->options.cpus.count = 0;
	/* A thread's callers are older than its name. */
	vec_foreach (thread, &history->threads)
		if (options->comm_count && filter_may_keep_thread(options, history, thread->tid) &&
		    !vec_push(&wide->tids, thread->tid))
			return false;
	if (wide->tids.count) {
		wide->options.tids =
			(struct auxflow_ids){ .ids = wide->tids.items, .count = wide->tids.count };
		wide->options.comm_count = 0;
	}
	return true;
}
