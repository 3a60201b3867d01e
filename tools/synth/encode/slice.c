#include "encode/slice.h"

#include "encode/driver.h"
#include "encode/report.h"
#include "encode/system.h"
#include "encode/truth.h"

enum {
	KERNEL_TICKS = 300,
	OVERFLOW_INSTRUCTIONS = 200,
	SYSCALLS_PER_SLEEP = 4,
};

enum stop {
	STOP_TIMER,
	STOP_SYSCALL,
	STOP_BUFFER_FULL,
};

void slice_wake_perf(const struct slice *slice)
{
	if (rings_need_reading())
		rings_read(MIN(slice->now.time, slice->others_time));
}

static void set_timer(struct thread *thread, enum timer timer)
{
	const uint64_t periods[TIMER_COUNT] = {
		[TIMER_SLICE] = options.slice,
		[TIMER_INTERRUPT] = options.interrupts,
		[TIMER_SAMPLE] = options.samples,
		[TIMER_OVERFLOW] = options.overflow,
	};
	thread->deadlines[timer] =
		periods[timer] ? thread->instructions + random_around(periods[timer]) : UINT64_MAX;
}

/* If the timer is due, also sets it again. */
static bool timer_fires(struct thread *thread, enum timer timer)
{
	if (thread->instructions < thread->deadlines[timer])
		return false;
	set_timer(thread, timer);
	return true;
}

/* The first deadline of the timers below @limit. */
static uint64_t first_deadline(const struct thread *thread, enum timer limit)
{
	uint64_t deadline = UINT64_MAX;
	for (enum timer timer = 0; timer < limit; timer++)
		deadline = MIN(deadline, thread->deadlines[timer]);
	return MAX(deadline, thread->instructions);
}

static size_t left_in_block(const struct thread *thread)
{
	return thread->cursor.block->lengths.size - thread->done_in_block;
}

static inline void execute(struct slice *slice, size_t count)
{
	struct thread *thread = slice->thread;
	struct stream *stream = &slice->source->encoder->stream;
	if (options.truth)
		truth_add(thread, count, &slice->now, stream);
	thread->done_in_block += count;
	thread->instructions += count;
	stream->executed += count;
	slice->now.time += count;
	if (count) {
		slice->last_block = thread->cursor.block;
		slice->last_count = thread->done_in_block;
	}
}

void slice_run_block(struct slice *slice, const struct block *block)
{
	struct thread *thread = slice->thread;
	const struct block *own = thread->cursor.block;
	size_t done = thread->done_in_block;
	thread->cursor.block = block;
	thread->done_in_block = 0;
	execute(slice, block->lengths.size);
	thread->cursor.block = own;
	thread->done_in_block = done;
	/* The timers count only what the thread runs itself. */
	for (enum timer timer = 0; timer < TIMER_COUNT; timer++)
		thread->deadlines[timer] +=
			thread->deadlines[timer] == UINT64_MAX ? 0 : block->lengths.size;
}

static inline void enter_next_block(struct thread *thread)
{
	if (thread->cursor.block->end >= END_XBEGIN)
		thread->in_transaction = thread->cursor.block->end == END_XBEGIN;
	run_advance(&thread->cursor);
	thread->done_in_block = 0;
}

static inline uint64_t left_until(const struct thread *thread, uint64_t deadline)
{
	return deadline - MIN(deadline, thread->instructions);
}

/* Nothing interrupts a transaction: that would abort it, and the run has no such path. */
static enum stop run_traced(struct slice *slice)
{
	struct thread *thread = slice->thread;
	struct encoder *encoder = slice->source->encoder;
	uint64_t deadline = first_deadline(thread, TIMER_COUNT);
	while (left_in_block(thread) <= left_until(thread, deadline) || thread->in_transaction) {
		const struct block *block = thread->cursor.block;
		execute(slice, left_in_block(thread));
		if (block->end == END_SYSCALL)
			return STOP_SYSCALL;
		enter_next_block(thread);
		if (block->end == END_PLAIN)
			continue;
		encoder->mode = thread->cursor.block->mode;
		encoder->branch(encoder, block, thread->cursor.block->address, slice->now.time);
		if (source_is_full(slice->source) && !thread->in_transaction) {
			if (!driver_cut(slice->source, &slice->now))
				return STOP_BUFFER_FULL;
			slice_wake_perf(slice);
		}
	}
	execute(slice, left_until(thread, deadline));
	return STOP_TIMER;
}

/* It ends before any system call, so that tracing always resumes in user code. */
static void run_untraced(struct slice *slice)
{
	struct thread *thread = slice->thread;
	uint64_t end = thread->instructions + random_around(OVERFLOW_INSTRUCTIONS);
	while ((thread->instructions < end || thread->in_transaction) &&
	       thread->cursor.block->end != END_SYSCALL) {
		execute(slice, left_in_block(thread));
		enter_next_block(thread);
	}
}

/* As when the recorder turns the event off and on again. No record says so. */
static void run_paused(struct slice *slice)
{
	struct stream *stream = &slice->source->encoder->stream;
	struct loss *loss = report_loss("paused", &slice->now);
	run_untraced(slice);
	stream_mark_skip(stream, loss);
	slice->source->encoder->restarted = true;
}

static void run_overflowing(struct slice *slice)
{
	struct thread *thread = slice->thread;
	struct encoder *encoder = slice->source->encoder;
	struct loss *loss = report_loss("overflow", &slice->now);
	run_untraced(slice);
	set_timer(thread, TIMER_OVERFLOW);
	encoder->mode = thread->cursor.block->mode;
	encoder->overflow(encoder, loss, thread_ip(thread), slice->now.time);
}

static enum stop run_until_kernel_entry(struct slice *slice)
{
	struct thread *thread = slice->thread;
	struct encoder *encoder = slice->source->encoder;
	system_return(slice);
	enum stop stop;
	while ((stop = run_traced(slice)) == STOP_TIMER &&
	       first_deadline(thread, TIMER_OVERFLOW) > thread->instructions)
		run_overflowing(slice);
	if (slice->last_block)
		encoder->last_executed =
			block_instruction_address(slice->last_block, slice->last_count - 1);
	system_enter(slice, stop == STOP_SYSCALL ? ENTRY_SYSCALL : ENTRY_INTERRUPT,
		     thread_ip(thread));
	return stop;
}

static void take_sample(struct slice *slice)
{
	uint64_t ip = thread_ip(slice->thread);
	bool exact = random_one_in(2);
	emit_sample(&slice->now, ip, exact,
		    options.aux_samples ? driver_sample_trace(slice->source, &slice->now) : NULL);
	report_sample(&slice->now, ip, exact);
}

static void spend_kernel_time(struct slice *slice)
{
	slice->now.time += random_around(KERNEL_TICKS);
}

enum slice_end slice_run(struct slice *slice)
{
	struct thread *thread = slice->thread;
	for (enum timer timer = 0; timer < TIMER_COUNT; timer++)
		if (timer == TIMER_SLICE || !thread->has_timers)
			set_timer(thread, timer);
	thread->has_timers = true;

	for (;;) {
		driver_start(slice->source, &slice->now, !thread->has_run_on[slice->now.cpu]);
		thread->has_run_on[slice->now.cpu] = true;
		spend_kernel_time(slice);
		enum stop stop = run_until_kernel_entry(slice);
		spend_kernel_time(slice);

		if (timer_fires(thread, TIMER_INTERRUPT) && stop == STOP_TIMER && options.pauses &&
		    random_one_in(options.pauses))
			run_paused(slice);
		if (timer_fires(thread, TIMER_SAMPLE))
			take_sample(slice);
		if (stop == STOP_SYSCALL) {
			enum syscall_result result = thread_finish_syscall(thread);
			if (result == SYSCALL_EXITS)
				return SLICE_EXITED;
			/* Sleeping puts an AUX record between the old code and the new maps. */
			if (result == SYSCALL_LOADS_RUN || random_one_in(SYSCALLS_PER_SLEEP))
				return SLICE_BLOCKED;
		}
		if (timer_fires(thread, TIMER_SLICE) ||
		    (stop == STOP_BUFFER_FULL &&
		     (options.enters_kernel || !driver_interrupt(slice->source, &slice->now))))
			return SLICE_PREEMPTED;
		slice_wake_perf(slice);
	}
}
