/*
 * What the kernel does around a thread's own code. Without --enter-kernel it only takes time, and
 * tracing is off meanwhile.
 */
#pragma once

#include "encode/slice.h"

/* The thread leaves user code, and is to go on at @ip. */
void system_enter(struct slice *slice, enum kernel_entry entry, uint64_t ip);
/* It goes on with its run, perhaps after a signal handler. */
void system_return(struct slice *slice);

/*
 * A switch in a traced kernel. The switch-out record comes after system_schedule(), and the
 * switch-in after system_switch() or system_start_tracing().
 */
void system_schedule(struct slice *slice);
void system_switch(struct slice *slice, struct thread *next);
void system_stop_tracing(struct slice *slice);
void system_start_tracing(struct slice *slice);
