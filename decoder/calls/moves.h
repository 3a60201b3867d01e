/* What a step or a path means for the stack, worked out once. */
#pragma once

#include "decoder/calls/stacks.h"

enum action {
	ACTION_NONE,
	ACTION_PLAIN_CALL,
	ACTION_RETURN,
	ACTION_BRANCH, /* for follow_branch() */
};

/* Instructions at one site, of which only the last can change the frames. */
struct move {
	struct site site;
	const struct function *callee; /* of a plain call */
	uint64_t ip;                   /* of the first */
	uint64_t next;                 /* the address after the last */
	uint64_t to;                   /* 0 if only the step tells */
	uint16_t instructions;
	uint8_t action;    /* enum action */
	uint8_t kind;      /* enum auxflow_kind */
	uint8_t last_size; /* of the last instruction */
	bool is_indirect;
	bool loads_stack_pointer;
};

/* @key is a step with instructions, or a path, whose `to` is made from the key of @view. That is
 * odd if the step has one. */
const struct known_path *learn_moves(struct call_stacks *stacks, const struct view *view,
				     const struct step *key);
