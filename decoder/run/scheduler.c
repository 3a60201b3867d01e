#include "decoder/run/scheduler.h"

#include "decoder/base/threads.h"
#include "decoder/run/continuity.h"
#include "decoder/run/lanes.h"
#include "decoder/run/redo.h"
#include "decoder/walk/counts.h"

enum {
	/* Fewer leave threads idle behind a slow job. More only wait for a slow reader. */
	JOBS_PER_THREAD = 16,
	MOST_JOBS = 256,
	FEW_EVENT_BYTES = 4096,
};

struct scheduler {
	struct pipeline *pipeline;
	pthread_mutex_t lock; /* for all that follows; never held while working */
	pthread_cond_t changed;
	unsigned sleepers;
	struct lanes lanes;
	struct continuity continuity;
	struct job *first_job, *last_job; /* in the order of the output */
	struct job *spare_jobs; /* the latest first, as its buffer is still in the cache */
	unsigned job_count, made_jobs, max_jobs;
	/* Who has the ordered stage. It stays with one thread while that can go on, for its cache.
	 */
	const struct worker *follower;
	bool writing, all_cut, failed, ends_badly;
	struct auxflow_error *error;
};

static void fail_with(struct scheduler *scheduler, const struct auxflow_error *error)
{
	if (!scheduler->failed)
		*scheduler->error = *error;
	scheduler->failed = true;
}

static void check_memory(struct scheduler *scheduler, bool allocated)
{
	struct auxflow_error error;

	if (!allocated && !fail_memory(&error))
		fail_with(scheduler, &error);
}

static void unlock(struct scheduler *scheduler)
{
	pthread_mutex_unlock(&scheduler->lock);
}

static void lock(struct scheduler *scheduler)
{
	pthread_mutex_lock(&scheduler->lock);
}

/*
 * Only between tasks and outside the lock: the woken thread may take this one's CPU, and then all
 * the others would soon wait for whatever this one holds.
 */
static void wake_another(struct scheduler *scheduler)
{
	if (!scheduler->sleepers || scheduler->job_count == scheduler->max_jobs)
		return;
	unlock(scheduler);
	pthread_cond_signal(&scheduler->changed);
	lock(scheduler);
}

static void release_batches(struct scheduler *scheduler, struct job *job)
{
	vec_foreach (portion, &job->portions)
		lanes_release(&scheduler->lanes, portion->queued);
	job->portions.count = 0;
}

static bool write_jobs(const struct pipeline *pipeline, const struct job *job,
		       const struct job *last, struct auxflow_error *error)
{
	for (;; job = job->next) {
		if (job->out.count && !pipeline->sink->emit(pipeline->sink, &job->out, error))
			return false;
		if (job == last)
			return true;
	}
}

/*
 * Takes many jobs at a time. One by one, each would wake a single thread for its place in the
 * queue, and the threads would take turns instead of working together.
 */
static bool try_writing(struct scheduler *scheduler)
{
	const struct auxflow_options *options = scheduler->pipeline->setup->flow.options;
	struct job *first = scheduler->first_job, *last = first;
	uint64_t done = scheduler->lanes.bytes_done, total = scheduler->lanes.bytes_planned;
	struct auxflow_error error;
	unsigned count = 1;

	if (scheduler->writing || !first || !first->rendered)
		return false;
	for (; count < scheduler->max_jobs / 2 && last->next && last->next->rendered; count++)
		last = last->next;
	scheduler->writing = true;
	unlock(scheduler);

	bool written =
		write_jobs(scheduler->pipeline, first, last, &error) &&
		(!options->progress || options->progress(options->progress_context, done, total) ||
		 fail(&error, AUXFLOW_ERROR_STOPPED, "stopped by the caller"));

	lock(scheduler);
	scheduler->writing = false;
	for (struct job *job = first; job != last->next; job = job->next)
		release_batches(scheduler, job);
	scheduler->first_job = last->next;
	scheduler->job_count -= count;
	last->next = scheduler->spare_jobs;
	scheduler->spare_jobs = first;
	if (!written)
		fail_with(scheduler, &error);
	return true;
}

static void render(struct scheduler *scheduler, struct worker *worker, struct totals *totals,
		   void *renderer)
{
	const struct pipeline *pipeline = scheduler->pipeline;
	struct job *job = scheduler->spare_jobs;
	struct auxflow_error error;
	bool is_last = scheduler->all_cut;

	scheduler->spare_jobs = job->next;
	*(scheduler->first_job ? &scheduler->last_job->next : &scheduler->first_job) = job;
	scheduler->last_job = job;
	job->next = NULL;
	job->rendered = false;
	job->owner = worker;
	job->out.count = 0;
	scheduler->job_count++;
	scheduler->follower = pipeline_has_ordered_stage(pipeline) ? worker : NULL;
	unlock(scheduler);

	bool rendered =
		!pipeline_has_ordered_stage(pipeline) || job_follow(job, pipeline, totals, &error);
	/* The next job may be followed meanwhile, if that is worth waking a thread. */
	bool hands_over = rendered && job->events.count >= FEW_EVENT_BYTES;

	if (hands_over) {
		lock(scheduler);
		scheduler->follower = NULL;
		wake_another(scheduler);
		unlock(scheduler);
	}
	rendered = rendered && job_render(job, pipeline, totals, renderer, &error);
	lock(scheduler);
	job->rendered = true;
	if (!pipeline->setup->flow.emits_steps)
		release_batches(scheduler, job);
	/* What the last job has to complain of does not hold back the output before it. */
	if (!rendered && is_last && !scheduler->failed)
		scheduler->ends_badly = (*scheduler->error = error).status;
	else if (!rendered)
		fail_with(scheduler, &error);
}

/* Writing over what another core has just written costs as much as making the lines. */
static void prefer_own_spare(struct scheduler *scheduler, const struct worker *worker)
{
	struct job **link = &scheduler->spare_jobs, *own;

	for (unsigned tries = 8; (own = *link) && own->owner != worker; link = &own->next)
		if (!--tries)
			return;
	if (own)
		*link = own->next;
	else if (scheduler->made_jobs >= scheduler->max_jobs || !(own = calloc(1, sizeof *own)))
		return;
	else
		scheduler->made_jobs++;

	own->next = scheduler->spare_jobs;
	scheduler->spare_jobs = own;
}

/* Put the next spans in the first spare job. If there are none yet, @awaited may say whose. */
static bool try_cutting(struct scheduler *scheduler, const struct worker *worker,
			struct merge_lane **awaited)
{
	struct merge_lane *first = NULL;

	if (scheduler->follower == worker)
		scheduler->follower = NULL;
	if (scheduler->job_count == scheduler->max_jobs || scheduler->follower ||
	    scheduler->all_cut)
		return false;
	prefer_own_spare(scheduler, worker);

	enum cut_result result = scheduler->spare_jobs
					 ? merger_cut(&scheduler->lanes.merger,
						      &scheduler->spare_jobs->portions, &first)
					 : CUT_NO_MEMORY;

	check_memory(scheduler,
		     result != CUT_NO_MEMORY &&
			     (result != CUT_MADE ||
			      continuity_check(&scheduler->continuity, scheduler->pipeline,
					       &scheduler->spare_jobs->portions)));
	scheduler->all_cut = result == CUT_ALL_DONE;
	if (result == CUT_MUST_WAIT)
		*awaited = first;
	return result == CUT_MADE ||
	       (scheduler->all_cut && pipeline_has_ordered_stage(scheduler->pipeline));
}

static bool list_notes(const struct pipeline *pipeline, struct unit_range unit, struct batch *batch,
		       struct auxflow_error *error)
{
	for (uint32_t i = unit.first; i < unit.end; i++) {
		uint64_t moment = pipeline->notes[i].moment;
		struct instant at = { pipeline->setup->flow.common_clock ? moment : 0, moment };

		if (!batch_add_note(batch, pipeline->setup->flow.history, pipeline->notes, i, at))
			return fail_memory(error);
	}
	return true;
}

static bool try_decoding(struct scheduler *scheduler, struct decoding *decoding,
			 struct merge_lane *awaited)
{
	struct auxflow_error error;
	struct task task;

	check_memory(scheduler, lanes_take_task(&scheduler->lanes, (struct lane *)awaited, &task));
	if (!task.queued)
		return scheduler->failed;
	unlock(scheduler);

	bool decoded = task.lane->plan->stream ? decode_task(decoding, &task, &error)
					       : list_notes(scheduler->pipeline,
							    task.lane->plan->units.items[task.unit],
							    &task.queued->batch, &error);

	lock(scheduler);
	if (!decoded)
		fail_with(scheduler, &error);
	check_memory(scheduler, lanes_finish_task(&scheduler->lanes, &task,
						  !task.lane->units[task.unit].decoder));
	return true;
}

/* Takes @worker. */
static void add_up(struct scheduler *scheduler, struct worker *worker, const struct totals *totals)
{
	struct pipeline *pipeline = scheduler->pipeline;

	if (worker)
		worker_settle(worker);
	lock(scheduler);
	if (!scheduler->failed)
		check_memory(scheduler, totals_merge(&pipeline->totals, totals,
						     pipeline->setup->flow.history));
	if (worker && worker->executions && pipeline->counted) {
		worker_add_counts(pipeline->counted, worker, 1);
	} else if (worker && worker->executions) {
		pipeline->counted = worker;
		worker = NULL;
	}
	unlock(scheduler);
	worker_destroy(worker);
}

static void *work(void *context)
{
	struct scheduler *scheduler = context;
	struct pipeline *pipeline = scheduler->pipeline;
	struct sink *sink =
		pipeline->sink && pipeline->sink->create_renderer ? pipeline->sink : NULL;
	struct worker *worker = worker_for(&pipeline->setup->flow, pipeline->count_use);
	void *renderer = sink ? sink->create_renderer(sink) : NULL;
	struct totals totals = { .keeps_samples = !pipeline->sink };
	struct decoding decoding = { pipeline, worker, NULL, &totals };
	bool is_ready = worker && (renderer || !sink) &&
			totals_init(&totals, pipeline->setup->flow.history);

	lock(scheduler);
	check_memory(scheduler, is_ready);
	while (!scheduler->failed) {
		struct merge_lane *awaited = NULL;

		if (try_writing(scheduler)) {
			wake_another(scheduler);
			continue;
		}
		if (try_cutting(scheduler, worker, &awaited)) {
			render(scheduler, worker, &totals, renderer);
			wake_another(scheduler);
		} else if (scheduler->failed || (scheduler->all_cut && !scheduler->job_count)) {
			break;
		} else if (try_decoding(scheduler, &decoding, awaited)) {
			wake_another(scheduler);
		} else {
			scheduler->sleepers++;
			pthread_cond_wait(&scheduler->changed, &scheduler->lock);
			scheduler->sleepers--;
		}
	}
	unlock(scheduler);
	pthread_cond_broadcast(&scheduler->changed);
	if (renderer)
		sink->destroy_renderer(renderer);
	if (decoding.undone) {
		worker_settle(worker);
		worker_settle(decoding.undone);
		worker_add_counts(worker, decoding.undone, (uint64_t)-1);
		worker_destroy(decoding.undone);
	}
	add_up(scheduler, worker, &totals);
	totals_deinit(&totals);
	return NULL;
}

static void free_jobs(struct job *job)
{
	while (job) {
		struct job *next = job->next;

		vec_free(&job->portions);
		vec_free(&job->order.losers);
		vec_free(&job->events);
		vec_free(&job->out);
		free(job);
		job = next;
	}
}

/* A thread takes as long to start as a small capture takes to decode. */
static unsigned useful_threads(const struct lanes *lanes, unsigned jobs)
{
	uint64_t bytes_for_each = lanes->merger.keeps_order ? 16 << 10 : 256 << 10;

	return (unsigned)MIN(jobs, lanes->bytes_planned / bytes_for_each + 1);
}

bool schedule_plan(struct pipeline *pipeline, const plan *planned, unsigned jobs,
		   struct auxflow_error *error)
{
	struct scheduler scheduler = { .pipeline = pipeline,
				       .lock = PTHREAD_MUTEX_INITIALIZER,
				       .changed = PTHREAD_COND_INITIALIZER,
				       .max_jobs = MAX(MIN(JOBS_PER_THREAD * jobs, MOST_JOBS),
						       2 * jobs),
				       .error = error };

	check_memory(&scheduler,
		     totals_init(&pipeline->totals, pipeline->setup->flow.history) &&
			     lanes_init(&scheduler.lanes, planned, &pipeline->setup->flow, jobs));
	if (!scheduler.failed)
		run_on_threads(useful_threads(&scheduler.lanes, jobs), work, &scheduler);
	if (!scheduler.failed)
		check_memory(&scheduler, continuity_finish(&scheduler.continuity, pipeline));
	continuity_deinit(&scheduler.continuity);
	for (struct job *job = scheduler.first_job; job; job = job->next)
		release_batches(&scheduler, job);
	lanes_deinit(&scheduler.lanes);
	free_jobs(scheduler.first_job);
	free_jobs(scheduler.spare_jobs);
	return !scheduler.failed && !scheduler.ends_badly;
}
