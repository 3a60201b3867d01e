/*
 * Where the time goes. A backend's inner loop reads the decisions up to the next address or
 * time. It follows them at once with a fast cursor, which is the walker's cursor in registers and
 * knows only the memo. Whatever that cannot do, the walker does afterwards.
 *
 * Reading and following in one loop lets the CPU read on while it waits for the memo. As two loops
 * with the memo fetched ahead, they were a quarter slower.
 */
#pragma once

#include "decoder/walk/walker.h"

/* With its stop bit, and what a deferred TIP left over, these fill a word. */
enum {
	MAX_DECISIONS = 57,
	MAX_CARRIED_BITS = 63 - MAX_DECISIONS
};

/* Decisions that have been read, oldest lowest. */
struct decisions {
	uint64_t bits;
	unsigned count;
};

ALWAYS_INLINE void decisions_add(struct decisions *read, uint64_t bits, unsigned count)
{
	read->bits |= bits << read->count;
	read->count += count;
}

ALWAYS_INLINE unsigned count_of(uint64_t bits)
{
	return 63U - (unsigned)__builtin_clzll(bits);
}

/* What the loop is compiled for. All are constants. */
struct variant {
	bool x86, uses_stack, counting;
	bool counts_targets; /* for profiles */
	bool aarch32;        /* bit 0 of an address says that it is T32 */
};

/* The cursor and the recording, in registers. */
struct fast_cursor {
	struct walker *walker;
	struct effect *memo;
	uint32_t rules;
	uint64_t place, bias, instructions;
	uint64_t mapped_size,
		mapped_place; /* of the mapping at `bias`, once an address has led there */
	uint64_t bits;        /* under a stop bit */
	uint32_t depth;
	uint32_t open_branch;
	enum group_stop stop;
	struct step *out, *out_end;
	bool keeps; /* else a filter leaves this flow out */
};

/* Again after any call to the builder, which may move the steps or stop keeping them. */
ALWAYS_INLINE void fast_cursor_load_output(struct fast_cursor *fast, const struct variant is)
{
	struct walker *walker = fast->walker;

	fast->keeps = walker->mode != WALK_DISCARD;
	if (!is.counting) {
		step_list *steps =
			fast->keeps ? walker->recording.steps : &walker->worker->discarded;

		fast->out = steps->items + (fast->keeps ? steps->count : 1);
		fast->out_end = steps->items + steps->capacity;
	}
}

/* The bits that wait in the cursor become the start of @read. */
ALWAYS_INLINE struct fast_cursor fast_cursor_load(struct walker *walker, struct decisions *read,
						  const struct variant is)
{
	const struct walk_cursor *cursor = &walker->cursor;
	struct fast_cursor fast = { .walker = walker,
				    .memo = walker->worker->memo,
				    .rules = walker->rules,
				    .place = cursor->place,
				    .bias = cursor->bias,
				    .instructions = cursor->instructions,
				    .bits = 1,
				    .depth = cursor->depth,
				    .open_branch = walker->open_branch };

	*read = (struct decisions){ cursor->bits, cursor->bit_count };
	fast_cursor_load_output(&fast, is);
	return fast;
}

ALWAYS_INLINE void fast_cursor_store(const struct fast_cursor *fast, const struct variant is)
{
	struct walker *walker = fast->walker;
	unsigned count = count_of(fast->bits);

	walker->cursor =
		(struct walk_cursor){ fast->place, fast->bias,  fast->bits & low_bits(count),
				      count,       fast->depth, fast->instructions };
	if (is.counts_targets)
		walker->open_branch = fast->keeps ? fast->open_branch : NO_NODE;
	if (!is.counting && fast->keeps) {
		walker->recording.steps->count =
			(size_t)(fast->out - walker->recording.steps->items);
		walker->target_is_open = !is.x86 && fast->place == NODE_AWAITING;
	}
}

ALWAYS_INLINE bool has_many_groups(uint64_t bits)
{
	return bits >> (GROUP_BITS + 1);
}

ALWAYS_INLINE uint32_t full_group(uint64_t bits)
{
	return (uint16_t)bits | 1U << GROUP_BITS;
}

ALWAYS_INLINE const struct effect *run_group(struct fast_cursor *fast, uint32_t group,
					     const struct variant is)
{
	const struct effect *effect = memo_look_up(fast->walker->worker, fast->memo, fast->place,
						   group, is.counting, fast->keeps);

	if (!is.counting) {
		*fast->out = (struct step){ .ip = fast->bias,
					    .node = effect->first,
					    .group = group & GROUP_MASK };
		fast->out += fast->keeps & (effect->instructions != 0);
	}
	if (is.counts_targets && (is.x86 || effect->instructions))
		fast->open_branch = effect_branch(effect, is.x86);
	fast->instructions += effect->instructions;
	return effect;
}

/* The branch that ran last went to @address. */
ALWAYS_INLINE void land(struct fast_cursor *fast, uint64_t address, const struct variant is)
{
	uint64_t thumb = address & is.aarch32;

	address -= thumb;
	if (!is.counting)
		fast->out[-1].to = address;
	if (unlikely(address - fast->bias >= fast->mapped_size)) {
		const struct tlb_entry *mapped = walker_find(fast->walker, address);

		fast->bias = mapped->start;
		fast->mapped_size = mapped->size;
		fast->mapped_place = mapped->place;
	}
	fast->place = fast->mapped_place + (address - fast->bias) + thumb * PLACE_THUMB;
	if (is.counts_targets) {
		pair_counts_add(&fast->walker->worker->targets, fast->open_branch, fast->place,
				fast->keeps);
		fast->open_branch = NO_NODE;
	}
}

/*
 * Use the bits as far as the memo can. In PT, a @target_flag goes on to the branch that needs an
 * address. STOP_AT_TARGET means that the last branch to run does.
 */
ALWAYS_INLINE enum group_stop run_with_stack(struct fast_cursor *fast, uint32_t target_flag,
					     const struct variant is)
{
	uint64_t *stack = fast->walker->stack;

	while (target_flag || fast->bits > 1) {
		const struct effect *effect;

		if (!is.counting && unlikely(fast->out == fast->out_end))
			return STOP_SPINNING;
		if (has_many_groups(fast->bits))
			effect = run_group(fast, full_group(fast->bits) | fast->rules, is);
		else
			effect = run_group(fast, (uint32_t)fast->bits | fast->rules | target_flag,
					   is);
		fast->bits >>= effect->bits_used;
		if (effect->outcome == (is.x86 ? STOP_RETURN : STOP_NEEDS_TARGET) &&
		    likely(fast->depth)) {
			land(fast, stack[--fast->depth % RETURN_STACK_SIZE], is);
			continue;
		}
		fast->depth = stack_apply(stack, fast->depth, fast->bias, effect);
		fast->place = effect->next;
		if (is.x86 && likely(effect_stop(effect) == STOP_AT_TARGET))
			return STOP_AT_TARGET;
		if (unlikely(effect_stop(effect) > STOP_AT_TARGET))
			return effect_stop(effect);
	}
	return fast->place == NODE_AWAITING ? STOP_AT_TARGET : STOP_NONE;
}

/* Without a stack a group uses all its bits, and the loop need not wait for the memo to say so. */
ALWAYS_INLINE enum group_stop run_without_stack(struct fast_cursor *fast, const struct variant is)
{
	const struct effect *effect;

	for (;; fast->bits >>= GROUP_BITS) {
		if (!has_many_groups(fast->bits)) {
			effect = run_group(fast, (uint32_t)fast->bits, is);
			break;
		}
		effect = run_group(fast, full_group(fast->bits), is);
		if (unlikely(effect->outcome != STOP_NONE))
			break;
		fast->place = effect->next;
	}
	fast->place = effect->next;
	fast->bits >>= effect->bits_used;
	return effect->outcome;
}

ALWAYS_INLINE enum group_stop run_bits(struct fast_cursor *fast, uint32_t target_flag,
				       const struct variant is)
{
	return is.uses_stack ? run_with_stack(fast, target_flag, is) : run_without_stack(fast, is);
}

/* Move @count of the bits that were read to the cursor. In PT they follow those that a deferred TIP
 * left. */
ALWAYS_INLINE void take_bits(struct fast_cursor *fast, struct decisions *read, unsigned count,
			     const bool all, const struct variant is)
{
	uint64_t bits = (all ? read->bits : read->bits & low_bits(count)) | UINT64_C(1) << count;

	*read = all ? (struct decisions){ 0 }
		    : (struct decisions){ read->bits >> count, read->count - count };
	if (is.x86 && unlikely(fast->bits > 1))
		bits = bits << count_of(fast->bits) | (fast->bits & low_bits(count_of(fast->bits)));
	fast->bits = bits;
}

ALWAYS_INLINE bool may_carry(const struct fast_cursor *fast, const struct variant is)
{
	return !(fast->bits >> (is.x86 ? MAX_CARRIED_BITS + 1 : 1));
}

/* These two give false if the cursor got stuck. Its `stop` then says where. */

/* Follow some bits that no address ends. A branch that needs one may hold up the last few. */
ALWAYS_INLINE bool follow_some(struct fast_cursor *fast, struct decisions *read, unsigned count,
			       const bool all, const struct variant is)
{
	take_bits(fast, read, count, all, is);
	fast->stop = run_bits(fast, 0, is);
	return likely(
		(fast->stop <= STOP_AT_TARGET || (is.x86 && fast->stop == STOP_NEEDS_TARGET)) &&
		may_carry(fast, is));
}

ALWAYS_INLINE bool follow_to(struct fast_cursor *fast, struct decisions *read, uint64_t address,
			     const struct variant is)
{
	take_bits(fast, read, read->count, true, is);
	fast->stop = run_bits(fast, is.x86 ? GROUP_HAS_TARGET : 0, is);
	if (unlikely(fast->stop != STOP_AT_TARGET)) {
		const struct graph *graph = fast->walker->worker->graph;

		/* With branch broadcast, an address may just repeat what the code says. */
		return !fast->stop && fast->bias + place_offset(graph, fast->place) ==
					      address - (address & is.aarch32);
	}
	if (unlikely(fast->bits > 1)) {
		if (!may_carry(fast, is))
			return false;
		fast->walker->deferred_targets++;
	}
	land(fast, address, is);
	return true;
}

/*
 * The inner loop has ended: give the bits of @read to the walker, and deal with what stopped the
 * fast cursor, if @is_stuck. The packet at which it stopped is left to the backend.
 */
enum walk_result fast_path_finish(struct walker *walker, struct decisions read, bool is_stuck,
				  enum group_stop stop);
