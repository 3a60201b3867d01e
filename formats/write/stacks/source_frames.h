/* The frames that a debugger shows for one address: its inlined calls, and then its function. */
#pragma once

#include "decoder/base/string_pool.h"
#include "decoder/calls/stacks.h"
#include "formats/base/text_out.h"

struct source_frame {
	const struct function *function;
	const char *file; /* or NULL */
	int line;         /* of a caller, that of its call */
};

typedef VEC(struct source_frame) source_frame_list;

/* Append them, innermost first. Their files are in @paths. */
bool add_source_frames(source_frame_list *frames, struct function_finder *finder,
		       struct string_pool *paths, const struct view *view, uint64_t address);

/* An address in the instruction of the caller that waits for @frame, or 0 if that is not known. */
static inline uint64_t address_in_caller(const struct call_frame *frame)
{
	bool interrupts = frame->first_origin == ORIGIN_SIGNAL ||
			  (frame->first_origin == ORIGIN_KERNEL && !frame->is_system_call);

	return frame->return_address - (frame->return_address && !interrupts);
}

/* An unnamed function is one whose entry the flow did not show. */
static inline const char *name_or_unknown(const char *name)
{
	return *name ? name : "[unknown]";
}

/* The members `function`, `file` and `line`, without braces. */
void print_source_frame_json(struct text_out *text, const struct source_frame *frame);
