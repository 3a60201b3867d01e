/*
 * Follows the code as decisions and addresses arrive from a trace decoder, and counts or records
 * what ran. Decisions wait in the cursor until there are enough for a group or an address comes.
 *
 * The inline functions take the cursor apart from its walker, so that a decoder's inner loop can
 * keep it in registers. Their `const` arguments must be constants.
 */
#pragma once

#include "decoder/base/bytes.h"
#include "decoder/flow/group.h"

struct cursor {
	uint64_t place;
	uint64_t bias; /* an offset in the place's region, plus this, is its address */
	uint64_t bits; /* oldest lowest */
	uint32_t bit_count;
	uint32_t depth;        /* of the return stack */
	uint64_t instructions; /* run so far */
};

/* Remembers which mapping holds an address, like a TLB. */
struct translation {
	uint64_t start, size, place, view_key;
};

enum {
	TRANSLATIONS = 1024,
	RETURN_STACK_SIZE = 256, /* the hardware has fewer, so older ones are never asked for */
};

/* What belongs to a worker thread, and serves whichever walker it is running. */
struct workbench {
	struct tally tally;
	struct auxflow_code *store;
	bool out_of_memory;
	struct translation coarse[TRANSLATIONS], fine[TRANSLATIONS];
	step_list discarded;
};

enum walk_mode {
	WALK_COUNT,
	WALK_RECORD,
	WALK_DISCARD
};

struct walker {
	struct cursor cursor;
	struct workbench *bench;
	enum walk_mode mode;
	struct recording recording;
	bool target_is_open; /* the last step recorded still lacks its `to` */
	uint32_t rules;      /* GROUP_USES_STACK or 0 */
	enum isa isa;
	struct view view;
	uint64_t view_key; /* with the ISA mixed in */
	struct {
		uint64_t address;
		uint32_t bit_count;
	} spin_mark;
	uint64_t stack[RETURN_STACK_SIZE];
};

enum walk_result {
	WALK_OK,
	WALK_NEEDS_TARGET, /* bits are left, but first an indirect branch needs its address */
	/* The walk cannot go on. walker_address() is where it stopped. */
	WALK_UNREADABLE,
	WALK_CONTRADICTION,
	WALK_EMPTY_STACK,
};

/* Both keep the walker at its address, if it has one. No bits may be waiting. */
void walker_set_view(struct walker *walker, const struct view *view);
void walker_set_isa(struct walker *walker, enum isa isa);

ALWAYS_INLINE uint64_t cursor_address(const struct cursor *cursor, const struct walker *walker)
{
	return cursor->bias + place_offset(walker->bench->tally.hand.graph, cursor->place);
}

static inline uint64_t walker_address(const struct walker *walker)
{
	return cursor_address(&walker->cursor, walker);
}

/* The node that starts at the walker's address. */
const struct node *walker_node(struct walker *walker);

/* Go to @address, which is also the target of a branch that is waiting for one. */
void walker_arrive(struct walker *walker, uint64_t address);
/* Let the next address correct the target of the branch that was just taken. */
void walker_reopen_target(struct walker *walker);
/* The flow leaves what is traced. Waiting bits are dropped. */
void walker_leave(struct walker *walker);

/* Use up the waiting bits. */
enum walk_result walker_flush(struct walker *walker);
/* PT: run through the next branch that needs an address. Bits after it keep waiting. */
enum walk_result walker_run_to_branch(struct walker *walker);
/* Run up to @address, which no decision may precede. The last run ends with @kind. */
enum walk_result walker_run_until(struct walker *walker, uint64_t address, enum auxflow_kind kind);
/* PT: run through the first branch that can go to @address, which a filter excludes. */
enum walk_result walker_run_out(struct walker *walker, uint64_t address);
/* Arm: the waiting branch had no address packet, so its target is on the return stack. */
enum walk_result walker_return(struct walker *walker);

/* Record something that is no instruction. Its target is the next address to arrive. */
void walker_event(struct walker *walker, uint64_t ip, enum auxflow_kind kind);

/* A run as a library describes it. Its target, if it is taken, is the next address to arrive. */
void walker_stated_run(struct walker *walker, uint64_t ip, const struct node *shape);

/* ---- The parts for inner loops ---- */

const struct translation *walker_translate(struct walker *walker, uint64_t address);
const struct effect *walker_walk_group(struct walker *walker, struct effect *effect, uint64_t bias);
enum walk_result walker_handle_stop(struct walker *walker, enum group_stop stop, unsigned stops);

ALWAYS_INLINE struct translation *coarse_slot(struct workbench *bench, uint64_t address)
{
	return &bench->coarse[address >> 16 & (TRANSLATIONS - 1)];
}

ALWAYS_INLINE void cursor_jump(struct cursor *cursor, struct walker *walker, uint64_t address)
{
	const struct translation *slot = coarse_slot(walker->bench, address);

	if (unlikely(address - slot->start >= slot->size || slot->view_key != walker->view_key))
		slot = walker_translate(walker, address);
	cursor->bias = slot->start;
	cursor->place = slot->place + (address - slot->start);
}

ALWAYS_INLINE void cursor_arrive(struct cursor *cursor, struct walker *walker, uint64_t address)
{
	if (walker->target_is_open)
		vec_last(walker->recording.steps)->to = address;
	walker->target_is_open = false;
	cursor_jump(cursor, walker, address);
}

/* There must be room: bit_count stays below 64. */
ALWAYS_INLINE void cursor_add_bits(struct cursor *cursor, uint64_t bits, unsigned count)
{
	cursor->bits |= bits << cursor->bit_count;
	cursor->bit_count += count;
}

ALWAYS_INLINE const struct effect *cursor_step(struct cursor *cursor, struct walker *walker,
					       uint32_t group, struct effect *scratch,
					       const bool counting, const bool uses_stack)
{
	struct tally *tally = &walker->bench->tally;
	const struct effect *effect;

	if (counting) {
		effect = memo_count(tally, tally->memo, cursor->place, group);
	} else {
		scratch->place = cursor->place;
		scratch->group = group;
		effect = walker_walk_group(walker, scratch, cursor->bias);
	}
	cursor->place = effect->next;
	cursor->bits >>= effect->bits_used;
	cursor->bit_count -= effect->bits_used;
	cursor->instructions += effect->instructions;
	if (uses_stack) {
		/* Storing both, needed or not, is cheaper than a branch that cannot be predicted.
		 */
		int32_t depth = (int32_t)cursor->depth + effect_depth(effect);

		for (unsigned i = 0; i < MAX_GROUP_PUSHES; i++)
			walker->stack[(cursor->depth + i) % RETURN_STACK_SIZE] =
				cursor->bias + effect->pushes[i];
		cursor->depth = (uint32_t)MAX(depth, 0);
	}
	return effect;
}

enum walk_goal {
	GOAL_MAKE_ROOM, /* whole groups only */
	GOAL_USE_UP,
	GOAL_REACH_BRANCH,
};

/* If @counting is false the walker may still count; it just takes longer. */
ALWAYS_INLINE enum walk_result cursor_follow(struct cursor *cursor, struct walker *walker,
					     const enum walk_goal goal, const bool counting,
					     const bool uses_stack)
{
	uint32_t rules = uses_stack ? walker->rules : 0;
	struct effect scratch;

	for (unsigned stops = 0;;) {
		uint32_t group = rules;

		if (cursor->bit_count > GROUP_BITS)
			group |= (uint16_t)cursor->bits | 1U << GROUP_BITS;
		else if (goal == GOAL_MAKE_ROOM || (goal == GOAL_USE_UP && !cursor->bit_count))
			return WALK_OK;
		else
			group |= (uint32_t)cursor->bits | 1U << cursor->bit_count |
				 (goal == GOAL_REACH_BRANCH ? GROUP_HAS_TARGET : 0);

		enum group_stop stop = effect_stop(
			cursor_step(cursor, walker, group, &scratch, counting, uses_stack));

		if (goal == GOAL_REACH_BRANCH && likely(stop == STOP_AT_TARGET))
			return WALK_OK;
		if (likely(stop == STOP_NONE))
			continue;
		if (counting && uses_stack && stop == STOP_RETURN && likely(cursor->depth)) {
			cursor_jump(cursor, walker,
				    walker->stack[--cursor->depth % RETURN_STACK_SIZE]);
			continue;
		}
		if (goal == GOAL_REACH_BRANCH && stop == STOP_NEEDS_TARGET) {
			rules |= GROUP_HAS_TARGET; /* its address was deferred past many bits */
			continue;
		}
		walker->cursor = *cursor;

		enum walk_result result = walker_handle_stop(walker, stop, ++stops);

		*cursor = walker->cursor;
		if (result != WALK_OK)
			return result;
	}
}
