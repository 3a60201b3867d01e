/*
 * Where the time goes. A backend's inner loop reads *legs*: the decisions up to the next address or
 * time. It follows each at once with a runner, which is the walker's cursor in registers and knows
 * only the memo. Whatever that cannot do, the walker does afterwards.
 *
 * Reading and following in one loop lets the CPU read on while it waits for the memo. As two loops
 * with the memo fetched ahead, they were a quarter slower.
 */
#pragma once

#include "decoder/flow/tracker.h"

/* With its stop bit, and what a deferred TIP left over, a leg fills a word. */
enum {
	MAX_LEG_BITS = 57,
	MAX_CARRIED_BITS = 63 - MAX_LEG_BITS
};

/* Decisions that have been read, oldest lowest. */
struct leg {
	uint64_t bits;
	unsigned count;
};

ALWAYS_INLINE void leg_add(struct leg *leg, uint64_t bits, unsigned count)
{
	leg->bits |= bits << leg->count;
	leg->count += count;
}

ALWAYS_INLINE unsigned count_of(uint64_t bits)
{
	return 63U - (unsigned)__builtin_clzll(bits);
}

/* What the loop is compiled for. All are constants. */
struct variant {
	bool x86, uses_stack, counting;
	bool counts_targets; /* for profiles */
};

/* The cursor and the recording, in registers. */
struct runner {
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

/* Again after any call to the tracker, which may move the steps or stop keeping them. */
ALWAYS_INLINE void take_up_output(struct runner *runner, const struct variant is)
{
	struct walker *walker = runner->walker;

	runner->keeps = walker->mode != WALK_DISCARD;
	if (!is.counting) {
		step_list *steps =
			runner->keeps ? walker->recording.steps : &walker->bench->discarded;

		runner->out = steps->items + (runner->keeps ? steps->count : 1);
		runner->out_end = steps->items + steps->capacity;
	}
}

/* The bits that wait in the cursor become the start of @leg. */
ALWAYS_INLINE struct runner take_up(struct walker *walker, struct leg *leg, const struct variant is)
{
	const struct cursor *cursor = &walker->cursor;
	struct runner runner = { .walker = walker,
				 .memo = walker->bench->tally.memo,
				 .rules = walker->rules,
				 .place = cursor->place,
				 .bias = cursor->bias,
				 .instructions = cursor->instructions,
				 .bits = 1,
				 .depth = cursor->depth,
				 .open_branch = walker->open_branch };

	*leg = (struct leg){ cursor->bits, cursor->bit_count };
	take_up_output(&runner, is);
	return runner;
}

ALWAYS_INLINE void put_down(const struct runner *runner, const struct variant is)
{
	struct walker *walker = runner->walker;
	unsigned count = count_of(runner->bits);

	walker->cursor =
		(struct cursor){ runner->place, runner->bias,  runner->bits & low_bits(count),
				 count,         runner->depth, runner->instructions };
	if (is.counts_targets)
		walker->open_branch = runner->keeps ? runner->open_branch : NO_NODE;
	if (!is.counting && runner->keeps) {
		walker->recording.steps->count =
			(size_t)(runner->out - walker->recording.steps->items);
		walker->target_is_open = !is.x86 && runner->place == NODE_AWAITING;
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

ALWAYS_INLINE const struct effect *run_group(struct runner *runner, uint32_t group,
					     const struct variant is)
{
	const struct effect *effect =
		memo_look_up(&runner->walker->bench->tally, runner->memo, runner->place, group,
			     is.counting, runner->keeps);

	if (!is.counting) {
		*runner->out = (struct step){ .ip = runner->bias,
					      .node = effect->first,
					      .group = group & GROUP_MASK };
		runner->out += runner->keeps & (effect->instructions != 0);
	}
	if (is.counts_targets && (is.x86 || effect->instructions))
		runner->open_branch = effect_branch(effect, is.x86);
	runner->instructions += effect->instructions;
	return effect;
}

/* The branch that ran last went to @address. */
ALWAYS_INLINE void land(struct runner *runner, uint64_t address, const struct variant is)
{
	if (!is.counting)
		runner->out[-1].to = address;
	if (unlikely(address - runner->bias >= runner->mapped_size)) {
		const struct translation *mapped = walker_find(runner->walker, address);

		runner->bias = mapped->start;
		runner->mapped_size = mapped->size;
		runner->mapped_place = mapped->place;
	}
	runner->place = runner->mapped_place + (address - runner->bias);
	if (is.counts_targets) {
		pair_counts_add(&runner->walker->bench->tally.targets, runner->open_branch,
				runner->place, runner->keeps);
		runner->open_branch = NO_NODE;
	}
}

/*
 * Use the bits as far as the memo can. In PT, a @target_flag goes on to the branch that needs an
 * address. STOP_AT_TARGET means that the last branch to run does.
 */
ALWAYS_INLINE enum group_stop run_with_stack(struct runner *runner, uint32_t target_flag,
					     const struct variant is)
{
	uint64_t *stack = runner->walker->stack;

	while (target_flag || runner->bits > 1) {
		const struct effect *effect;

		if (!is.counting && unlikely(runner->out == runner->out_end))
			return STOP_SPINNING;
		if (has_many_groups(runner->bits))
			effect = run_group(runner, full_group(runner->bits) | runner->rules, is);
		else
			effect = run_group(
				runner, (uint32_t)runner->bits | runner->rules | target_flag, is);
		runner->bits >>= effect->bits_used;
		if (effect->outcome == (is.x86 ? STOP_RETURN : STOP_NEEDS_TARGET) &&
		    likely(runner->depth)) {
			land(runner, stack[--runner->depth % RETURN_STACK_SIZE], is);
			continue;
		}
		runner->depth = stack_apply(stack, runner->depth, runner->bias, effect);
		runner->place = effect->next;
		if (is.x86 && likely(effect_stop(effect) == STOP_AT_TARGET))
			return STOP_AT_TARGET;
		if (unlikely(effect_stop(effect) > STOP_AT_TARGET))
			return effect_stop(effect);
	}
	return runner->place == NODE_AWAITING ? STOP_AT_TARGET : STOP_NONE;
}

/* Without a stack a group uses all its bits, and the loop need not wait for the memo to say so. */
ALWAYS_INLINE enum group_stop run_without_stack(struct runner *runner, const struct variant is)
{
	const struct effect *effect;

	for (;; runner->bits >>= GROUP_BITS) {
		if (!has_many_groups(runner->bits)) {
			effect = run_group(runner, (uint32_t)runner->bits, is);
			break;
		}
		effect = run_group(runner, full_group(runner->bits), is);
		if (unlikely(effect->outcome != STOP_NONE))
			break;
		runner->place = effect->next;
	}
	runner->place = effect->next;
	runner->bits >>= effect->bits_used;
	return effect->outcome;
}

ALWAYS_INLINE enum group_stop run_bits(struct runner *runner, uint32_t target_flag,
				       const struct variant is)
{
	return is.uses_stack ? run_with_stack(runner, target_flag, is)
			     : run_without_stack(runner, is);
}

/* Move @count of the leg's bits to the runner. In PT they follow those that a deferred TIP left. */
ALWAYS_INLINE void take_bits(struct runner *runner, struct leg *leg, unsigned count, const bool all,
			     const struct variant is)
{
	uint64_t bits = (all ? leg->bits : leg->bits & low_bits(count)) | UINT64_C(1) << count;

	*leg = all ? (struct leg){ 0 } : (struct leg){ leg->bits >> count, leg->count - count };
	if (is.x86 && unlikely(runner->bits > 1))
		bits = bits << count_of(runner->bits) |
		       (runner->bits & low_bits(count_of(runner->bits)));
	runner->bits = bits;
}

ALWAYS_INLINE bool may_carry(const struct runner *runner, const struct variant is)
{
	return !(runner->bits >> (is.x86 ? MAX_CARRIED_BITS + 1 : 1));
}

/* These two give false if the runner got stuck. Its `stop` then says where. */

/* Follow some bits that no address ends. A branch that needs one may hold up the last few. */
ALWAYS_INLINE bool run_leg_part(struct runner *runner, struct leg *leg, unsigned count,
				const bool all, const struct variant is)
{
	take_bits(runner, leg, count, all, is);
	runner->stop = run_bits(runner, 0, is);
	return likely(
		(runner->stop <= STOP_AT_TARGET || (is.x86 && runner->stop == STOP_NEEDS_TARGET)) &&
		may_carry(runner, is));
}

ALWAYS_INLINE bool run_leg_to(struct runner *runner, struct leg *leg, uint64_t address,
			      const struct variant is)
{
	take_bits(runner, leg, leg->count, true, is);
	runner->stop = run_bits(runner, is.x86 ? GROUP_HAS_TARGET : 0, is);
	if (unlikely(runner->stop != STOP_AT_TARGET)) {
		const struct graph *graph = runner->walker->bench->tally.hand.graph;

		/* With branch broadcast, an address may just repeat what the code says. */
		return !runner->stop &&
		       runner->bias + place_offset(graph, runner->place) == address;
	}
	if (unlikely(runner->bits > 1)) {
		if (!may_carry(runner, is))
			return false;
		runner->walker->deferred_targets++;
	}
	land(runner, address, is);
	return true;
}

/* A job can end only between spans, so those of ordered output are kept to so many bytes. */
enum {
	SPAN_BYTES = 128
};

/* An inner loop: it reads packets that start below @limit, and the decisions right after them. */
typedef enum walk_result inner_loop(void *decoder, const uint8_t *limit);

/* Run @count or @record from *@at, which they move, towards @limit. It may do nothing. */
enum walk_result run_inner_loop(struct tracker *tracker, const uint8_t *const *at,
				const uint8_t *limit, inner_loop *count, inner_loop *record,
				void *decoder);

/*
 * The inner loop has ended: hand the bits of @leg to the walker, and deal with what stopped the
 * runner, if @is_stuck. The packet at which it stopped is left to the backend.
 */
enum walk_result runner_finish(struct walker *walker, struct leg leg, bool is_stuck,
			       enum group_stop stop);
