/*
 * Captures are converted side by side, the largest first. Each gets as large a share of the jobs
 * as it has of the work that is left: one job among many small ones, all of them if it is huge.
 * Those that were put off get a second try at the end, one at a time.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "batch.h"
#include "progress.h"

struct queue {
	struct batch *batch;
	unsigned jobs;
	unsigned most_at_once; /* captures */
	struct task **tasks;
	size_t count;
	uint64_t total_size;
	bool shows_progress;
	atomic_size_t next, done_count;
	_Atomic uint64_t done_size;

	pthread_mutex_t lock;
	pthread_cond_t job_freed;
	unsigned free_jobs;
	uint64_t waiting_size; /* of the tasks not yet started */
};

struct running {
	struct queue *queue;
	struct task *task;
	uint64_t done_size;
	unsigned jobs;
};

/* The calling thread is one of them, so the work is done even if no other can be started. */
static void run_on_threads(void *(*work)(void *), struct queue *queue)
{
	size_t wanted = queue->most_at_once < queue->count ? queue->most_at_once : queue->count;
	pthread_t *threads = checked(calloc(wanted + 1, sizeof *threads));
	size_t started = 0;

	queue->next = queue->done_count = 0;
	while (started + 1 < wanted && pthread_create(&threads[started], NULL, work, queue) == 0)
		started++;
	work(queue);
	while (started)
		pthread_join(threads[--started], NULL);
	progress_erase();
	free(threads);
}

static void *check_tasks(void *context)
{
	struct queue *queue = context;

	for (size_t i; (i = queue->next++) < queue->count;) {
		check_task(queue->batch, queue->tasks[i]);
		progress_show(++queue->done_count, queue->count, "checking what is up to date");
	}
	return NULL;
}

static void advance(struct running *running, uint64_t done_size)
{
	struct queue *queue = running->queue;
	char note[80];

	queue->done_size += done_size - running->done_size;
	running->done_size = done_size;
	snprintf(note, sizeof note, "%s of %s captures", with_commas(queue->done_count).text,
		 with_commas(queue->count).text);
	progress_show(queue->done_size, queue->total_size, note);
}

static bool on_progress(void *context, uint64_t done, uint64_t total)
{
	struct running *running = context;

	advance(running, (uint64_t)(percent(done, total) / 100 * (double)running->task->size));
	return true;
}

static bool start_next(struct queue *queue, struct running *running)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->next < queue->count && !queue->free_jobs)
		pthread_cond_wait(&queue->job_freed, &queue->lock);
	bool found = queue->next < queue->count;

	if (found) {
		struct task *task = queue->tasks[queue->next++];
		uint64_t share =
			task->size ? (task->size * queue->jobs - 1) / queue->waiting_size + 1 : 1;
		unsigned least = queue->jobs / queue->most_at_once;

		share = share < least ? least : share;
		*running = (struct running){
			.queue = queue,
			.task = task,
			.jobs = share < queue->free_jobs ? (unsigned)share : queue->free_jobs,
		};
		queue->free_jobs -= running->jobs;
		queue->waiting_size -= task->size;
	}
	pthread_mutex_unlock(&queue->lock);
	return found;
}

static void end_running(struct running *running)
{
	struct queue *queue = running->queue;

	queue->done_count++;
	advance(running, running->task->size);
	pthread_mutex_lock(&queue->lock);
	queue->free_jobs += running->jobs;
	pthread_cond_broadcast(&queue->job_freed);
	pthread_mutex_unlock(&queue->lock);
}

static void *convert_tasks(void *context)
{
	struct queue *queue = context;

	for (struct running running; start_next(queue, &running); end_running(&running)) {
		struct auxflow_options options = queue->batch->arguments->options;

		options.jobs = running.jobs;
		options.progress = queue->shows_progress ? on_progress : NULL;
		options.progress_context = &running;
		convert_task(queue->batch, running.task, &options);
	}
	return NULL;
}

static int compare_largest_first(const void *a, const void *b)
{
	const struct task *first = *(struct task *const *)a, *second = *(struct task *const *)b;

	return COMPARE(second->size, first->size) ?: COMPARE(first, second);
}

static bool is_due(const struct task *task)
{
	return !task->up_to_date;
}

static bool is_put_off(const struct task *task)
{
	return task->is_put_off;
}

static void fill_queue(struct queue *queue, bool (*takes)(const struct task *task))
{
	const struct tasks *tasks = &queue->batch->tasks;

	queue->count = 0;
	queue->total_size = 0;
	for (size_t i = 0; i < tasks->count; i++) {
		if (takes(&tasks->items[i])) {
			queue->tasks[queue->count++] = &tasks->items[i];
			queue->total_size += tasks->items[i].size;
		}
	}
	qsort(queue->tasks, queue->count, sizeof *queue->tasks, compare_largest_first);
	queue->waiting_size = queue->total_size;
	queue->shows_progress = progress_start(-1);
}

/* Of @wanted, as many as fit into half of the @resource if each needs @each, and at least one. */
static unsigned as_many_as_fit(unsigned wanted, unsigned resource, uint64_t each)
{
	struct rlimit limit;
	uint64_t room = getrlimit(resource, &limit) == 0 ? limit.rlim_cur / 2 / each : wanted;

	return room >= wanted ? wanted : (unsigned)room ?: 1;
}

static unsigned captures_at_once(unsigned jobs)
{
	enum {
		/* For an ordinary capture. One that needs more may fail, and then runs alone. */
		DESCRIPTORS = 3,
		ADDRESS_SPACE = 192 << 20,
	};

	return as_many_as_fit(as_many_as_fit(jobs, RLIMIT_NOFILE, DESCRIPTORS), RLIMIT_AS,
			      ADDRESS_SPACE);
}

void run_tasks(struct batch *batch)
{
	const struct arguments *arguments = batch->arguments;
	unsigned jobs = arguments->options.jobs ?: auxflow_default_jobs();
	struct queue queue = {
		.batch = batch,
		.jobs = jobs,
		.most_at_once = captures_at_once(jobs),
		.tasks = checked(calloc(batch->tasks.count + 1, sizeof *queue.tasks)),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.job_freed = PTHREAD_COND_INITIALIZER,
		.free_jobs = jobs,
	};

	/* Checking comes first, so that the shares are of the work that is really due. */
	if (!arguments->batch.force && !arguments->batch.discard) {
		fill_queue(&queue, is_due);
		run_on_threads(check_tasks, &queue);
	}
	fill_queue(&queue, is_due);
	run_on_threads(convert_tasks, &queue);
	queue.most_at_once = 1;
	fill_queue(&queue, is_put_off);
	run_on_threads(convert_tasks, &queue);
	free(queue.tasks);
}
