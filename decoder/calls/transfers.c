#include "decoder/calls/transfers.h"

static const struct function *function_of(struct mover it, struct target to)
{
	return to.code->role == ROLE_UNKNOWN
		       ? find_unknown_function(&it.stacks->finder, &it.stack->view, to.address)
		       : to.code;
}

struct call_frame *begin_frame(struct mover it, struct target to, enum frame_origin origin,
			       uint64_t return_address)
{
	struct call_frame *frame = begin_push(it, function_of(it, to));

	frame->at.code = to.code;
	frame->address = to.address;
	frame->return_address = return_address;
	frame->origin = frame->first_origin = (uint8_t)origin;
	return frame;
}

void find_frame(struct mover it, struct target to, bool is_caller)
{
	struct call_frame *frame = begin_frame(it, to, ORIGIN_FOUND, 0);
	struct site before = site_at(it, to.address - (is_caller && !to.is_entry)).site;

	frame->is_caller = is_caller && !to.is_entry && !frame->is_late;
	if (before.code == to.code && !to.is_entry)
		frame->at = before;
	end_push(it, frame);
}

void tail_call(struct mover it, struct target to, uint64_t from)
{
	replace_frame(it, function_of(it, to), to.code, from, to.address);
}

void return_from(struct mover it, size_t depth, struct target to)
{
	pop_to(it, depth, FATE_UNWOUND);
	pop(it, FATE_RETURNED);
	if (!depth_of(it))
		find_frame(it, to, true);
}
