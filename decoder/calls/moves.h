/* What a step or a path means for the stack, worked out once. */
#pragma once

#include "decoder/calls/frames.h"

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
	uint64_t to;   /* 0 if the flow leaves what is traced */
	const struct function *callee;
	uint16_t instructions;
	uint8_t action;       /* enum action */
	uint8_t plain_action; /* the same, or ACTION_BRANCH if it needs real frames */
	uint8_t kind;         /* enum auxflow_kind */
	uint8_t last_size;    /* of the last instruction */
	bool to_entry : 1;
	bool is_indirect : 1;
	bool loads_stack_pointer : 1;
};

/* Whether an ACTION_TAIL_CALL is one in a frame of @function. */
ALWAYS_INLINE bool is_tail_call(const struct move *move, const struct function *function,
				uint64_t return_address)
{
	return move->to != return_address && move->callee->family != function->family;
}

struct move_range {
	const struct move *first, *end;
};

/* The moves depend on the symbols too. */
ALWAYS_INLINE struct step move_key(const struct step *step, uint64_t view_hash)
{
	struct step key = *step;

	key.ip += view_hash;
	return key;
}

/* NULL for an event, or when out of memory. */
const struct known_path *learn_moves(struct mover it, const struct step *whole);

/* They last until the next call. An event has none. @view_hash is hash_mix() of the view's key. */
ALWAYS_INLINE struct move_range moves_of(struct mover it, const struct step *step,
					 uint64_t view_hash)
{
	struct step key = move_key(step, view_hash);
	const struct known_path *known = path_slot(&it.stacks->paths, &key);

	if (!path_is_known(known, &key) && !(known = learn_moves(it, step)))
		return (struct move_range){ 0 };

	const struct move *first = path_items(&it.stacks->paths, known);

	return (struct move_range){ first, first + known->count };
}
