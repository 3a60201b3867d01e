/* The frames of system calls, interrupts and the scheduler. */
#pragma once

#include "decoder/calls/transfers.h"

static inline bool is_in_kernel(const struct call_frame *frame)
{
	return frame->kernel_depth || frame->function->in_kernel;
}

void enter_kernel(struct mover it, struct target to, enum frame_origin origin,
		  uint64_t return_address, bool is_system_call);

/*
 * The frames do not explain the flow in the kernel. Where only some threads are traced, that
 * follows each switch: tracing stops in one callee of the scheduler, and starts in another. The
 * outer frames stay, and those that the flow returns through lie on them until it has got there.
 */
void rejoin_kernel(struct mover it, struct target to, bool returns);

void return_in_kernel(struct mover it, struct target to, uint64_t from);

/* Close the innermost entry to the kernel, or all of them. The flow is then to come back. */
void leave_kernel(struct mover it, bool leaves_all, enum frame_fate fate);
