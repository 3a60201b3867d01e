#include "decoder/calls/plain.h"

#include "decoder/calls/steps.h"

/* A call that has yet to end. */
struct open_call {
	struct plain_call *first, *last; /* of its chain of tail calls */
	uint64_t return_address;
	struct site caller;
};

struct pending_calls {
	struct plain_call *end;
	struct open_call *top; /* the first stands for the last real frame */
	struct site at;
	struct open_call open[MAX_PLAIN_CALLS + 1];
	struct plain_call calls[MAX_PLAIN_CALLS];
};

/* ---- Settling ---- */

ALWAYS_INLINE bool is_inside_chosen(struct mover it)
{
	return it.stacks->finder.saw_chosen && frame_is_inside_chosen(top(it));
}

static void hand_over(struct mover it, const struct plain_call *first, const struct plain_call *end)
{
	struct call_listener *listener = it.stacks->listener;

	if (first == end || it.stacks->out_of_memory ||
	    !(it.stack->shows_all || (!it.stack->is_hidden && is_inside_chosen(it))))
		return;
	it.stack->now.time = first->shown_at;
	it.stack->now.instructions = first->entry.instructions;
	it.stacks->out_of_memory |= !listener->take_calls(listener, it.stack, first, end);
}

static void make_frame(struct mover it, const struct plain_call *call, uint64_t return_address)
{
	it.stack->now.time = call->entry.time;
	it.stack->now.instructions = call->entry.instructions;
	it.stacks->serial = call->serial - 1;
	if (call->origin == ORIGIN_INLINED) {
		follow_new_site(it, call->address,
				(struct site){ top(it)->at.code, call->inlined });
	} else if (call->origin == ORIGIN_TAIL_CALL) {
		replace_frame(it, call->function, call->function, call->call_site, call->address);
	} else {
		struct call_frame *frame = begin_call(it, call->function, call->call_site,
						      return_address, call->address);

		it.stack->now.time = call->shown_at;
		end_push(it, frame);
	}
}

void call_stack_settle(struct call_stacks *stacks, struct call_stack *stack)
{
	struct pending_calls *pending = stack->pending;

	if (!pending)
		return;

	struct mover it = { stacks, stack };
	struct meters now = stack->now;
	uint64_t serial = stacks->serial;
	const struct plain_call *next = pending->calls;

	for (const struct open_call *open = pending->open + 1; open <= pending->top; open++)
		for (const struct plain_call *call = open->first;; call += call->size) {
			hand_over(it, next, call);
			make_frame(it, call, open->return_address);
			next = call + 1;
			if (call == open->last)
				break;
		}
	hand_over(it, next, pending->end);
	stack->now = now;
	stacks->serial = serial;
	stack->pending = NULL;
	assert(stacks->spare_pending.count < stacks->spare_pending.capacity);
	stacks->spare_pending.items[stacks->spare_pending.count++] = pending;
}

/* ---- Listing ---- */

/* What the loop keeps in registers. */
struct lister {
	struct pending_calls *pending;
	struct plain_call *end, *limit;
	struct open_call *top;
	struct site at;
	struct reading now;
	uint64_t expected; /* or 0, if the next step needs real frames */
};

static NOINLINE struct pending_calls *start_pending(struct mover it)
{
	struct call_stacks *stacks = it.stacks;
	struct pending_calls *pending = NULL;

	if (stacks->spare_pending.count)
		pending = stacks->spare_pending.items[--stacks->spare_pending.count];
	else if (vec_reserve(&stacks->spare_pending, stacks->pending_count + 1) &&
		 (pending = malloc(sizeof *pending)))
		stacks->pending_count++;
	stacks->out_of_memory |= !pending;
	if (!pending)
		return NULL;
	pending->end = pending->calls;
	pending->top = pending->open;
	pending->top->return_address = 0;
	pending->at = depth_of(it) ? top(it)->at : (struct site){ 0 };
	return it.stack->pending = pending;
}

ALWAYS_INLINE bool may_list_calls(struct mover it)
{
	return depth_of(it) - 1 < MAX_DEPTH - MAX_PLAIN_CALLS - 1 &&
	       (!is_inside_chosen(it) ||
		(it.stacks->listener && it.stacks->listener->takes_chosen_calls));
}

ALWAYS_INLINE bool load(struct mover it, struct lister *list)
{
	const struct call_stack *stack = it.stack;
	struct pending_calls *pending = stack->pending ?: start_pending(it);

	if (!pending)
		return false;
	*list = (struct lister){ .pending = pending,
				 .end = pending->end,
				 .limit = pending->calls + MAX_PLAIN_CALLS,
				 .top = pending->top,
				 .at = pending->at,
				 .now = { stack->now.time, stack->now.instructions },
				 .expected = stack->state == FLOW_GOES_ON && depth_of(it)
						     ? stack->expected
						     : 0 };
	return true;
}

ALWAYS_INLINE void store(struct mover it, const struct lister *list)
{
	list->pending->end = list->end;
	list->pending->top = list->top;
	list->pending->at = list->at;
	it.stack->now.time = list->now.time;
	it.stack->now.instructions = list->now.instructions;
	if (it.stack->state == FLOW_GOES_ON && depth_of(it))
		it.stack->expected = list->expected;
}

ALWAYS_INLINE struct plain_call *begin(struct lister *list, const struct function *function,
				       uint64_t address, uint64_t serial, enum frame_origin origin)
{
	struct plain_call *call = list->top->last = list->end++;

	call->function = function;
	call->address = address;
	call->serial = serial;
	call->entry = list->now;
	call->shown_at = list->now.time;
	call->origin = (uint8_t)origin;
	call->depth = (uint16_t)(list->top - list->pending->open);
	return call;
}

ALWAYS_INLINE void finish(struct lister *list, bool is_replaced)
{
	struct plain_call *call = list->top->last;

	call->exit = list->now;
	call->size = (uint16_t)(list->end - call);
	call->is_replaced = is_replaced;
}

ALWAYS_INLINE void open_call(struct lister *list, uint64_t return_address)
{
	struct open_call *open = ++list->top;

	open->first = list->end;
	open->return_address = return_address;
	open->caller = list->at;
}

ALWAYS_INLINE void close_call(struct lister *list)
{
	finish(list, false);
	list->at = list->top--->caller;
}

/* Make @inlined the innermost call in the last function. The DWARF reader bounds the recursion. */
static void list_inlined(struct lister *list, const struct inlined_call *inlined, uint64_t address)
{
	while (list->at.inlined && list->at.inlined != inlined &&
	       list->at.inlined->depth >= (inlined ? inlined->depth : 0))
		close_call(list);
	if (list->at.inlined == inlined)
		return;
	list_inlined(list, inlined->caller, address);

	const struct open_call *host = list->top;

	open_call(list, host->return_address);
	begin(list, inlined->function, address, host->last->serial, ORIGIN_INLINED)->inlined =
		inlined;
	list->at.inlined = inlined;
}

/* Through a copy, so that the loop's own stays in registers. */
ALWAYS_INLINE void change_inlined(struct lister *list, const struct inlined_call *inlined,
				  uint64_t address)
{
	struct lister copy = *list;

	list_inlined(&copy, inlined, address);
	list->end = copy.end;
	list->top = copy.top;
	list->at = copy.at;
}

ALWAYS_INLINE bool list_site(struct lister *list, const struct move *move)
{
	const struct inlined_call *inlined = move->site.inlined;

	if (move->site.code != list->at.code)
		return move->site.code->is_folded;
	if (list->top == list->pending->open || list->at.code->is_folded ||
	    (inlined && inlined->depth >= list->limit - list->end))
		return false;
	change_inlined(list, inlined, move->ip);
	return true;
}

ALWAYS_INLINE void list_tail_call(struct lister *list, const struct move *move, uint64_t serial)
{
	struct plain_call *stub = list->top->last;

	if (list->at.code->is_folded) {
		stub->function = move->callee;
		stub->address = move->to;
		stub->serial = serial;
		stub->shown_at = list->now.time;
	} else {
		finish(list, true);
		begin(list, move->callee, move->to, serial, ORIGIN_TAIL_CALL)->call_site =
			move->next - move->last_size;
	}
}

/* False if the move needs real frames. The list may then have come to its site. */
ALWAYS_INLINE bool list_move(struct lister *list, const struct move *move, uint64_t *serial)
{
	enum action action = move->plain_action;
	uint64_t return_address = list->top->return_address;

	if (unlikely(move->ip != list->expected))
		return false;
	if (unlikely(move->site.code != list->at.code || move->site.inlined != list->at.inlined) &&
	    (action == ACTION_BRANCH || !list_site(list, move)))
		return false;
	if (action == ACTION_NONE) {
		list->now.instructions += move->instructions;
	} else if (action == ACTION_PLAIN_CALL) {
		if (unlikely(list->end >= list->limit))
			return false;
		list->now.instructions += move->instructions;
		open_call(list, move->next);
		begin(list, move->callee, move->to, ++*serial, ORIGIN_CALL)->call_site =
			move->next - move->last_size;
		list->top->last->call_size = move->last_size;
		list->at = (struct site){ move->callee, NULL };
	} else if (action == ACTION_RETURN) {
		if (unlikely(move->to != return_address || !return_address))
			return false;
		list->now.instructions += move->instructions;
		if (unlikely(list->at.inlined))
			change_inlined(list, NULL, 0);
		close_call(list);
	} else {
		if (unlikely(action != ACTION_TAIL_CALL || !return_address ||
			     list->end >= list->limit ||
			     !is_tail_call(move, list->at.code, return_address)))
			return false;
		list->now.instructions += move->instructions;
		if (unlikely(list->at.inlined))
			change_inlined(list, NULL, 0);
		list_tail_call(list, move, ++*serial);
		list->at.code = move->callee;
	}
	list->expected = move->to;
	return true;
}

/* ---- The loop ---- */

enum {
	STEPS_AT_A_TIME = 128,
	USUAL_MOVES = 3, /* of a step, at most */
	MOST_MOVES = 4 * STEPS_AT_A_TIME,
};

struct timed_move {
	const struct move *move;
	uint64_t time;
};

static FOR_NEWER_CPUS void take_moves(struct mover it, const struct timed_move *next, size_t count)
{
	const struct timed_move *end = next + count;
	struct lister list;

	for (; next < end; next++) {
		if (it.stack->pending || may_list_calls(it)) {
			if (!load(it, &list))
				return;
			for (; next < end; next++) {
				list.now.time = next->time;
				if (unlikely(!list_move(&list, next->move, &it.stacks->serial)))
					break;
			}
			store(it, &list);
			if (next == end)
				return;
			call_stack_settle(it.stacks, it.stack);
		}
		it.stack->now.time = next->time;
		take_move(it, next->move);
	}
}

/* Its moves are yet to be learnt, or too many; or it is an event. */
static void take_new_step(struct mover it, const struct step *step, uint64_t time)
{
	struct move_range moves = moves_of(it, step, hash_mix(it.stack->view.shared_key));

	for (const struct move *move = moves.first; move < moves.end; move++)
		take_moves(it, &(struct timed_move){ move, time }, 1);
	if (moves.first)
		return;
	call_stack_settle(it.stacks, it.stack);
	it.stack->now.time = time;
	take_steps(it, (struct step_range){ step, step + 1 }, NULL);
}

/*
 * Looking up the steps is a loop of its own, with no branch to guess. So the CPU waits for memory
 * many times at once, and later finds out soon when it has guessed a move wrong.
 */
static FOR_NEWER_CPUS void take_timed_steps(struct mover it, const struct step *steps,
					    const uint64_t *times, size_t count)
{
	uint64_t view_hash = hash_mix(it.stack->view.shared_key), time = it.stack->now.time;
	struct timed_move moves[MOST_MOVES + USUAL_MOVES];
	const struct known_path *slots[STEPS_AT_A_TIME];

	for (size_t at = 0; at < count; at++) {
		struct step key = move_key(&steps[at], view_hash);

		__builtin_prefetch(slots[at] = path_slot(&it.stacks->paths, &key));
	}
	for (size_t at = 0; at < count;) {
		const struct path_cache *paths = &it.stacks->paths;
		struct timed_move *end = moves;
		bool is_unknown = false;

		for (; at < count; at++) {
			struct step key = move_key(&steps[at], view_hash);
			const struct known_path *known = slots[at];
			const struct move *first = path_items(paths, known);

			time = MAX(time, times[at]);
			if (unlikely((is_unknown = !path_is_known(known, &key) ||
						   known->count > moves + MOST_MOVES - end)))
				break;
			__builtin_prefetch(first);
			for (size_t i = 0; i < USUAL_MOVES; i++)
				end[i] = (struct timed_move){ first + i, time };
			for (size_t i = USUAL_MOVES; unlikely(i < known->count); i++)
				end[i] = (struct timed_move){ first + i, time };
			end += known->count;
		}
		take_moves(it, moves, (size_t)(end - moves));
		if (is_unknown)
			take_new_step(it, &steps[at++], time);
	}
}

void take_plain_flow(struct mover it, const struct step *steps, const struct span *span,
		     const struct span *end)
{
	uint64_t times[STEPS_AT_A_TIME]; /* of the spans that begin there */

	for (size_t first = span->first, last = end[-1].first + end[-1].steps; first < last;
	     first += STEPS_AT_A_TIME) {
		size_t count = MIN(last - first, STEPS_AT_A_TIME);

		memset(times, 0, count * sizeof *times);
		for (; span < end && span->first < first + count; span++)
			times[span->first - first] = span->at.time;
		take_timed_steps(it, steps + first, times, count);
	}
}
