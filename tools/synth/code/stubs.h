/* Code that no run has: a small kernel for --enter-kernel, and a handler for --signals. */
#pragma once

#include "perf/records.h"

enum stub {
	STUB_ENTRY, /* falls through to the exit, or branches to the scheduler */
	STUB_EXIT,
	STUB_SCHEDULE, /* a loop */
	STUB_CALL_SWITCH,
	STUB_FINISH, /* a loop */
	STUB_JUMP_TO_EXIT,
	STUB_SWITCH_OLD, /* the halves of __switch_to(), before and after it changes the thread */
	STUB_SWITCH_NEW,
	STUB_HANDLER, /* in user code; it ends in sigreturn */
	STUB_COUNT,
};

/* Writes the files that hold them, if the options need any. */
void stubs_prepare(enum arch arch);
/* The records that announce them, for a new process. */
void stubs_load(struct moment *at);

const struct block *stub_block(enum stub stub);
