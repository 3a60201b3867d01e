/* What a step or a path means for the stack, worked out once. */
#pragma once

#include "decoder/calls/stacks.h"

enum action {
	ACTION_NONE,
	ACTION_PLAIN_CALL,
	ACTION_TAIL_CALL,
	ACTION_RETURN,
	ACTION_BRANCH, /* for follow_branch() */
};

/* Instructions at one site, of which only the last can change the frames. */
struct move {
	struct site site;
	uint64_t ip;   /* of the first */
	uint64_t next; /* the address after the last */
	/* If the step tells where it leads, these four are for where it last did. */
	uint64_t to;
	const struct function *callee;
	uint8_t action; /* enum action */
	bool to_entry;
	uint16_t instructions;
	uint8_t kind;      /* enum auxflow_kind */
	uint8_t last_size; /* of the last instruction */
	bool is_indirect : 1;
	bool has_open_target : 1; /* only the step tells */
	bool loads_stack_pointer : 1;
};

/* The move leads to @to, which is 0 if the flow leaves what is traced. */
void aim_move(struct call_stacks *stacks, const struct view *view, struct move *move, uint64_t to);

/* @key is a step with instructions, or a path, whose `to` is made from the key of @view. That is
 * odd if the step has one. */
const struct known_path *learn_moves(struct call_stacks *stacks, const struct view *view,
				     const struct step *key);
