#include "encode/system.h"

#include "code/stubs.h"
#include "encode/driver.h"

enum {
	/* Of the kernel's loops. Each side of a switch record takes several MTC periods. */
	LOOP_TURNS = 1000
};

static struct encoder *encoder_of(const struct slice *slice)
{
	return slice->source->encoder;
}

static void run_stub(struct slice *slice, enum stub stub, uint64_t to)
{
	const struct block *block = stub_block(stub);
	slice_run_block(slice, block);
	if (block->end != END_PLAIN)
		encoder_of(slice)->branch(encoder_of(slice), block, to, slice->now.time);
}

static void go(struct slice *slice, enum stub from, enum stub to)
{
	run_stub(slice, from, stub_block(to)->address);
}

static void loop(struct slice *slice, enum stub stub)
{
	for (uint64_t turns = random_around(LOOP_TURNS); turns; turns--)
		go(slice, stub, stub);
}

void system_enter(struct slice *slice, enum kernel_entry entry, uint64_t ip)
{
	struct encoder *encoder = encoder_of(slice);
	if (options.enters_kernel)
		encoder->enter_kernel(encoder, entry, ip, stub_block(STUB_ENTRY)->address,
				      slice->now.time);
	else
		encoder->leave_user(encoder, entry, ip, slice->now.time);
}

static void return_to(struct slice *slice, uint64_t ip)
{
	struct encoder *encoder = encoder_of(slice);
	encoder->ran_elsewhere = slice->thread->instructions - encoder->stream.executed;
	if (!options.enters_kernel) {
		encoder->enter_user(encoder, slice->thread->task.tid, ip, slice->now.time);
		return;
	}
	if (slice->has_just_switched) {
		loop(slice, STUB_FINISH);
		go(slice, STUB_FINISH, STUB_JUMP_TO_EXIT);
	}
	go(slice, slice->has_just_switched ? STUB_JUMP_TO_EXIT : STUB_ENTRY, STUB_EXIT);
	run_stub(slice, STUB_EXIT, ip);
	slice->has_just_switched = false;
}

void system_return(struct slice *slice)
{
	const struct block *handler = stub_block(STUB_HANDLER);
	encoder_of(slice)->mode = slice->thread->cursor.block->mode;
	while (options.signals && random_one_in(options.signals)) {
		return_to(slice, handler->address);
		slice_run_block(slice, handler);
		system_enter(slice, ENTRY_SYSCALL, handler->next_address);
	}
	return_to(slice, thread_ip(slice->thread));
}

void system_schedule(struct slice *slice)
{
	go(slice, STUB_ENTRY, STUB_SCHEDULE);
	loop(slice, STUB_SCHEDULE);
}

void system_switch(struct slice *slice, struct thread *next)
{
	struct encoder *encoder = encoder_of(slice);
	loop(slice, STUB_SCHEDULE);
	go(slice, STUB_SCHEDULE, STUB_CALL_SWITCH);
	go(slice, STUB_CALL_SWITCH, STUB_SWITCH_OLD);
	go(slice, STUB_SWITCH_OLD, STUB_SWITCH_NEW);
	slice->thread = next;
	slice->now.task = next->task;
	if (encoder->change_thread)
		encoder->change_thread(encoder, next->task.tid,
				       stub_block(STUB_SWITCH_NEW)->address);
	go(slice, STUB_SWITCH_NEW, STUB_FINISH);
	loop(slice, STUB_FINISH);
	slice->has_just_switched = true;
}

void system_stop_tracing(struct slice *slice)
{
	loop(slice, STUB_SCHEDULE);
	encoder_of(slice)->leave_user(encoder_of(slice), ENTRY_INTERRUPT,
				      stub_block(STUB_SCHEDULE)->address, slice->now.time);
}

void system_start_tracing(struct slice *slice)
{
	struct encoder *encoder = encoder_of(slice);
	driver_start(slice->source, &slice->now, !slice->thread->has_run_on[slice->now.cpu]);
	slice->thread->has_run_on[slice->now.cpu] = true;
	encoder->enter_user(encoder, slice->thread->task.tid, stub_block(STUB_FINISH)->address,
			    slice->now.time);
	loop(slice, STUB_FINISH);
	slice->has_just_switched = true;
}
