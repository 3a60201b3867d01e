#include "decoder/run/scheduler.h"

#include "decoder/base/threads.h"
#include "decoder/run/lanes.h"

struct job {
	portion_list portions;
	byte_buffer out;
	bool rendered;
	const struct crew_member *renderer; /* whose cache may still have `out` */
	struct job *next;
};

struct scheduler {
	struct crew *crew;
	pthread_mutex_t lock; /* for all that follows; never held while working */
	pthread_cond_t changed;
	unsigned sleepers;
	struct lanes lanes;
	struct job *first_job, *last_job; /* in the order of the output */
	struct job *spare_jobs; /* the latest first, as its buffer is still in the cache */
	unsigned job_count, made_jobs, max_jobs, rendering;
	bool writing, all_cut, failed;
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

static void step_out(struct scheduler *scheduler)
{
	pthread_mutex_unlock(&scheduler->lock);
}

static void step_in(struct scheduler *scheduler)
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
	step_out(scheduler);
	pthread_cond_signal(&scheduler->changed);
	step_in(scheduler);
}

static void release_batches(struct scheduler *scheduler, struct job *job)
{
	vec_foreach (portion, &job->portions)
		lanes_release(&scheduler->lanes, portion->batch);
	job->portions.count = 0;
}

static bool write_jobs(const struct crew *crew, const struct job *job, const struct job *last,
		       struct auxflow_error *error)
{
	for (;; job = job->next) {
		if (job->out.count && !crew->sink->emit(crew->sink, &job->out, error))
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
	const struct auxflow_options *options = scheduler->crew->setup->flow.options;
	struct job *first = scheduler->first_job, *last = first;
	uint64_t done = scheduler->lanes.bytes_done, total = scheduler->lanes.bytes_planned;
	struct auxflow_error error;
	unsigned count = 1;

	if (scheduler->writing || !first || !first->rendered)
		return false;
	for (; count < scheduler->max_jobs / 2 && last->next && last->next->rendered; count++)
		last = last->next;
	scheduler->writing = true;
	step_out(scheduler);

	bool written =
		write_jobs(scheduler->crew, first, last, &error) &&
		(!options->progress || options->progress(options->progress_context, done, total) ||
		 fail(&error, AUXFLOW_ERROR_STOPPED, "stopped by the caller"));

	step_in(scheduler);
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

static void render(struct scheduler *scheduler, struct crew_member *member)
{
	struct job *job = scheduler->spare_jobs;

	scheduler->spare_jobs = job->next;
	*(scheduler->first_job ? &scheduler->last_job->next : &scheduler->first_job) = job;
	scheduler->last_job = job;
	job->next = NULL;
	job->rendered = false;
	job->renderer = member;
	scheduler->job_count++;
	scheduler->rendering++;
	step_out(scheduler);

	bool rendered = crew_render(scheduler->crew, member, &job->portions, &job->out);

	step_in(scheduler);
	scheduler->rendering--;
	job->rendered = true;
	if (!scheduler->crew->setup->flow.emits_steps)
		release_batches(scheduler, job);
	check_memory(scheduler, rendered);
}

/* Writing over what another core has just written costs as much as making the lines. */
static void prefer_own_spare(struct scheduler *scheduler, const struct crew_member *member)
{
	struct job **link = &scheduler->spare_jobs, *own;

	for (unsigned tries = 8; (own = *link) && own->renderer != member; link = &own->next)
		if (!--tries)
			return;
	if (own)
		*link = own->next;
	else if (scheduler->made_jobs >= scheduler->max_jobs || !(own = calloc(1, sizeof *own)))
		return;
	else
		scheduler->made_jobs++;
	own->renderer = member;
	own->next = scheduler->spare_jobs;
	scheduler->spare_jobs = own;
}

/* If nothing can be rendered yet, @awaited may name the lane that holds it up. */
static bool try_rendering(struct scheduler *scheduler, struct crew_member *member,
			  struct merge_lane **awaited)
{
	struct merge_lane *first = NULL;

	if (scheduler->job_count == scheduler->max_jobs ||
	    (crew_renders_in_turn(scheduler->crew) && scheduler->rendering))
		return false;
	prefer_own_spare(scheduler, member);

	enum cut_result result = scheduler->spare_jobs
					 ? merger_cut(&scheduler->lanes.merger,
						      &scheduler->spare_jobs->portions, &first)
					 : CUT_NO_MEMORY;

	check_memory(scheduler, result != CUT_NO_MEMORY);
	scheduler->all_cut = result == CUT_ALL_DONE;
	if (result == CUT_MUST_WAIT)
		*awaited = first;
	if (result == CUT_MADE)
		render(scheduler, member);
	return result == CUT_MADE || result == CUT_NO_MEMORY;
}

static bool list_notes(const struct crew *crew, struct unit_range unit, struct batch *batch,
		       struct auxflow_error *error)
{
	for (uint32_t i = unit.first; i < unit.end; i++) {
		struct instant at = { crew->notes[i].moment, crew->notes[i].moment };

		if (!batch_add_note(batch, crew->setup->flow.history, crew->notes, i, at))
			return fail_memory(error);
	}
	return true;
}

/* The unit has no segment afterwards if it is done. */
static bool decode(const struct crew *crew, struct crew_member *member, const struct task *task,
		   struct auxflow_error *error)
{
	const struct stream *stream = task->lane->plan->stream;
	struct unit_range unit = task->lane->plan->units.items[task->unit];
	struct unit_decoder **decoder = &task->lane->units[task->unit].decoder;

	task->batch->stream = stream;
	if (!stream)
		return list_notes(crew, unit, task->batch, error);
	if (!*decoder && !(*decoder = start_unit(crew->setup, stream, unit)))
		return fail_memory(error);
	unit_decode(*decoder, &member->worker, task->batch);

	bool failed = unit_failed(*decoder, error);

	if (failed || (*decoder)->done) {
		unit_destroy(*decoder);
		*decoder = NULL;
	}
	return !failed;
}

static bool try_decoding(struct scheduler *scheduler, struct crew_member *member,
			 struct merge_lane *awaited)
{
	struct auxflow_error error;
	struct task task;

	check_memory(scheduler, lanes_take_task(&scheduler->lanes, (struct lane *)awaited, &task));
	if (!task.batch)
		return scheduler->failed;
	step_out(scheduler);

	bool decoded = decode(scheduler->crew, member, &task, &error);

	step_in(scheduler);
	if (!decoded)
		fail_with(scheduler, &error);
	check_memory(scheduler, lanes_finish_task(&scheduler->lanes, &task,
						  !task.lane->units[task.unit].decoder));
	return true;
}

static void *work(void *context)
{
	struct scheduler *scheduler = context;

	step_in(scheduler);

	struct crew_member *member = crew_join(scheduler->crew);

	check_memory(scheduler, member);
	while (!scheduler->failed) {
		struct merge_lane *awaited = NULL;

		if (try_writing(scheduler) || try_rendering(scheduler, member, &awaited) ||
		    try_decoding(scheduler, member, awaited)) {
			wake_another(scheduler);
			continue;
		}
		if (scheduler->all_cut && !scheduler->job_count)
			break;
		scheduler->sleepers++;
		pthread_cond_wait(&scheduler->changed, &scheduler->lock);
		scheduler->sleepers--;
	}
	step_out(scheduler);
	pthread_cond_broadcast(&scheduler->changed);
	if (member)
		tally_settle(&member->worker.bench.tally);
	return NULL;
}

static void free_jobs(struct job *job)
{
	while (job) {
		struct job *next = job->next;

		vec_free(&job->portions);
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

bool schedule_plan(struct crew *crew, const plan *planned, unsigned jobs,
		   struct auxflow_error *error)
{
	struct scheduler scheduler = { .crew = crew,
				       .lock = PTHREAD_MUTEX_INITIALIZER,
				       .changed = PTHREAD_COND_INITIALIZER,
				       .max_jobs = 16 * jobs,
				       .error = error };

	check_memory(&scheduler, lanes_init(&scheduler.lanes, planned, &crew->setup->flow, jobs));
	if (!scheduler.failed)
		run_on_threads(useful_threads(&scheduler.lanes, jobs), work, &scheduler);
	for (struct job *job = scheduler.first_job; job; job = job->next)
		release_batches(&scheduler, job);
	lanes_deinit(&scheduler.lanes);
	free_jobs(scheduler.first_job);
	free_jobs(scheduler.spare_jobs);
	return !scheduler.failed;
}
