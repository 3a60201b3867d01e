/*
 * Follows the code as decisions and addresses arrive from a trace decoder, and counts or records
 * what ran. Decisions wait in the cursor until there are enough for a group or an address comes.
 */
#pragma once

#include "decoder/history/view.h"
#include "decoder/walk/group.h"

struct walk_cursor {
	uint64_t place;
	uint64_t bias; /* an offset in the place's region, plus this, is its address */
	uint64_t bits; /* oldest lowest */
	uint32_t bit_count;
	uint32_t depth;        /* of the return stack */
	uint64_t instructions; /* run so far */
};

enum {
	RETURN_STACK_SIZE = 256, /* the hardware has fewer, so older ones are never asked for */
	MAX_WAITING_BITS = 63,
};

enum walk_mode {
	WALK_COUNT,
	WALK_RECORD,
	WALK_DISCARD
};

struct walker {
	struct walk_cursor cursor;
	struct worker *worker;
	enum walk_mode mode;
	struct recording recording;
	bool target_is_open;          /* the last step recorded still lacks its `to` */
	uint32_t open_branch;         /* in a count: the node whose target is the next address */
	uint64_t deferred_targets;    /* those that came after later branches' bits */
	uint64_t stated_instructions; /* those that a library followed */
	uint32_t rules;               /* GROUP_USES_STACK or 0 */
	enum isa isa; /* for both A32 and T32 it is A32, and the place tells them apart */
	struct view view;
	uint64_t view_key; /* with the ISA mixed in */
	struct {
		uint64_t address;
		uint32_t bit_count;
	} loop_check;
	/* Called when a direct branch leads to `address`, at which a mapping must start. */
	struct {
		uint64_t address;
		void (*notify)(void *context);
		void *context;
	} watch;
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

static inline uint64_t walker_address(const struct walker *walker)
{
	return walker->cursor.bias + place_offset(walker->worker->graph, walker->cursor.place);
}

/* The node that starts at the walker's address. */
const struct node *walker_node(struct walker *walker);

/* For the libraries: copy up to @size bytes of code, and return how many. */
size_t walker_read(struct walker *walker, uint64_t address, uint8_t *buffer, size_t size);

/*
 * Go to @address, which is also the target of a branch that is waiting for one. In A32 and T32, bit
 * 0 says that it is T32, here and on the return stack.
 */
void walker_arrive(struct walker *walker, uint64_t address);
/* The same for the branch that ran last, although bits of later branches are waiting. */
void walker_arrive_late(struct walker *walker, uint64_t address);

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

static inline bool walker_has_room(const struct walker *walker, unsigned count)
{
	return walker->cursor.bit_count + count <= MAX_WAITING_BITS;
}

static inline void walker_add_bits(struct walker *walker, uint64_t bits, unsigned count)
{
	assert(walker_has_room(walker, count) && !(bits >> count));
	walker->cursor.bits |= bits << walker->cursor.bit_count;
	walker->cursor.bit_count += count;
}

static inline void walker_use_return_stack(struct walker *walker, bool uses)
{
	walker->rules = uses ? GROUP_USES_STACK : 0;
}

static inline void walker_forget_calls(struct walker *walker)
{
	walker->cursor.depth = 0;
}

/* To look ahead: move to @address with nothing told, and then back to a copy of the cursor. */
void walker_jump(struct walker *walker, uint64_t address);

static inline void walker_rewind(struct walker *walker, struct walk_cursor cursor)
{
	assert(cursor.instructions == walker->cursor.instructions);
	walker->cursor = cursor;
}

/* ---- For fast_path.h, which keeps the cursor in registers ---- */

/* Deal with a group that stopped early. @stops counts those since the last address. */
enum walk_result walker_handle_stop(struct walker *walker, enum group_stop stop, unsigned stops);

const struct tlb_entry *walker_translate(struct walker *walker, uint64_t address);

ALWAYS_INLINE struct tlb_entry *coarse_slot(struct worker *worker, uint64_t address)
{
	return &worker->coarse[address >> 16 & (TLB_ENTRIES - 1)];
}

ALWAYS_INLINE const struct tlb_entry *walker_find(struct walker *walker, uint64_t address)
{
	const struct tlb_entry *slot = coarse_slot(walker->worker, address);

	if (unlikely(address - slot->start >= slot->size || slot->view_key != walker->view_key))
		return walker_translate(walker, address);
	return slot;
}

/* Returns the new depth. Storing both entries, needed or not, is cheaper than a branch. */
ALWAYS_INLINE uint32_t stack_apply(uint64_t *stack, uint32_t depth, uint64_t bias,
				   const struct effect *effect)
{
	int32_t new_depth = (int32_t)depth + effect_depth(effect);

	for (unsigned i = 0; i < MAX_GROUP_PUSHES; i++)
		stack[(uint8_t)(depth + i)] = bias + effect->pushes[i];
	return (uint32_t)MAX(new_depth, 0);
}
