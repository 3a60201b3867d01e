#include "decoder/calls/kernel_frames.h"

void enter_kernel(struct mover it, struct target to, enum frame_origin origin,
		  uint64_t return_address, bool is_system_call)
{
	struct call_frame *frame = begin_frame(it, to, origin, return_address);

	frame->kernel_depth = (uint32_t)depth_of(it);
	frame->is_system_call = is_system_call;
	end_push(it, frame);
}

void rejoin_kernel(struct mover it, struct target to, bool returns)
{
	size_t entry = top(it)->kernel_depth;
	bool is_found = returns && !top(it)->return_address;
	size_t depth = is_found ? 0 : depth_of_family(it, SCHEDULER_FAMILY);

	if (depth && depth >= entry)
		pop_to(it, depth, FATE_LOST);
	else if (returns && depth_of(it) > entry)
		pop(it, is_found ? FATE_RETURNED : FATE_LOST);
	depth = depth_of_family(it, to.code->family);
	if (depth && depth >= entry && !to.is_entry)
		pop_to(it, depth, FATE_LOST);
	else
		find_frame(it, to, returns && !depth_of(it));
}

void return_in_kernel(struct mover it, struct target to, uint64_t from)
{
	size_t entry = top(it)->kernel_depth;
	size_t depth = depth_returning_to(it, to.address);

	if (depth > entry)
		return_from(it, depth, to);
	else if (depth_of(it) == entry && top(it)->origin != ORIGIN_FOUND)
		tail_call(it, to, from); /* as Arm's trampoline goes to the vectors */
	else
		rejoin_kernel(it, to, true);
}

void leave_kernel(struct mover it, bool leaves_all, enum frame_fate fate)
{
	struct call_stack *stack = it.stack;

	do {
		size_t entry = top(it)->kernel_depth;

		stack->expected = entry ? frame_at(it, entry)->return_address : 0;
		stack->left_by = entry && frame_at(it, entry)->is_system_call
					 ? AUXFLOW_KIND_SYSCALL
					 : AUXFLOW_KIND_INTERRUPT;
		pop_to(it, entry ? entry - 1 : 0, fate);
	} while (leaves_all && depth_of(it) && top(it)->function->in_kernel);
	stack->state = FLOW_LEFT;
}
