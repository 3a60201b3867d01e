/*
 * Captures are converted side by side, the largest first. Each gets as large a share of the jobs
 * as it has of the work that is left: one job among many small ones, all of them if it is huge.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "batch.h"
#include "progress.h"

struct queue {
	struct batch *batch;
	unsigned jobs;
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
	size_t wanted = queue->jobs < queue->count ? queue->jobs : queue->count;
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

static void queue_what_is_due(struct queue *queue)
{
	const struct tasks *tasks = &queue->batch->tasks;

	queue->count = 0;
	queue->total_size = 0;
	for (size_t i = 0; i < tasks->count; i++) {
		if (!tasks->items[i].up_to_date) {
			queue->tasks[queue->count++] = &tasks->items[i];
			queue->total_size += tasks->items[i].size;
		}
	}
	qsort(queue->tasks, queue->count, sizeof *queue->tasks, compare_largest_first);
	queue->waiting_size = queue->total_size;
	queue->shows_progress = progress_start(-1);
}

void run_tasks(struct batch *batch)
{
	const struct arguments *arguments = batch->arguments;
	unsigned jobs = arguments->options.jobs ?: auxflow_default_jobs();
	struct queue queue = {
		.batch = batch,
		.jobs = jobs,
		.tasks = checked(calloc(batch->tasks.count + 1, sizeof *queue.tasks)),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.job_freed = PTHREAD_COND_INITIALIZER,
		.free_jobs = jobs,
	};

	/* Checking comes first, so that the shares are of the work that is really due. */
	if (!arguments->batch.force && !arguments->batch.discard) {
		queue_what_is_due(&queue);
		run_on_threads(check_tasks, &queue);
	}
	queue_what_is_due(&queue);
	run_on_threads(convert_tasks, &queue);
	free(queue.tasks);
}
