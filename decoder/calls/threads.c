/* Gives each span of the flow to the stack of its thread. */
#include "decoder/calls/moves.h"
#include "decoder/calls/rules.h"

enum {
	FIRST_FRAMES = 16
};

/* ---- Steps ---- */

ALWAYS_INLINE void arrive(struct mover it, uint64_t address)
{
	if (unlikely(it.stack->state != FLOW_GOES_ON || address != it.stack->expected))
		follow_arrival(it, address);
}

ALWAYS_INLINE void come_to(struct mover it, uint64_t address, struct site site)
{
	const struct call_frame *frame = top(it);

	if (frame->at.code != site.code || frame->at.inlined != site.inlined)
		follow_new_site(it, address, site);
}

static void note_chosen(struct mover it, struct chosen_instructions *chosen, unsigned count)
{
	bool is_inside = depth_of(it) && frame_is_inside_chosen(top(it));

	for (unsigned i = chosen->count; is_inside && i < chosen->count + count; i++)
		chosen->bits[i / 64] |= UINT64_C(1) << i % 64;
	chosen->count += count;
}

static NOINLINE void take_event(struct mover it, const struct step *step,
				struct chosen_instructions *chosen)
{
	uint64_t address = step->kind == AUXFLOW_KIND_BEGIN ? step->to : step->ip;

	if (address) {
		arrive(it, address);
		come_to(it, address, site_at(it, address).site);
	}
	if (chosen)
		note_chosen(it, chosen, 1);
	if (step->kind != AUXFLOW_KIND_BEGIN && depth_of(it) && it.stack->state == FLOW_GOES_ON)
		follow_branch(it, &(struct branch){ .next = address,
						    .to = target_at(it, step->to),
						    .kind = step->kind });
}

static NOINLINE void take_branch(struct mover it, const struct move *move, uint64_t to)
{
	struct target target = move->action == ACTION_RETURN
				       ? target_at(it, to)
				       : (struct target){ to, move->callee, move->to_entry };

	follow_branch(it, &(struct branch){ move->next - move->last_size, move->next, target,
					    move->kind, move->is_indirect });
}

ALWAYS_INLINE void take_last_instruction(struct mover it, struct move *move,
					 const struct step *step)
{
	const struct call_frame *frame = top(it);
	uint64_t to = move->has_open_target ? step->to : move->to;

	it.stack->expected = to;
	if (move->action == ACTION_RETURN) {
		if (likely(to == frame->return_address && to && !frame->has_switched &&
			   depth_of(it) > 1))
			pop(it, FATE_RETURNED);
		else
			take_branch(it, move, to);
		return;
	}
	if (unlikely(to != move->to))
		aim_move(it.stacks, &it.stack->view, move, to);
	if (move->action == ACTION_NONE)
		return;
	if (move->action == ACTION_PLAIN_CALL)
		follow_plain_call(it, move->callee, move->next - move->last_size, move->next, to);
	else if (move->action == ACTION_TAIL_CALL && !frame->has_switched &&
		 to != frame->return_address)
		follow_tail_call(it, move->callee, move->next - move->last_size, to);
	else
		take_branch(it, move, to);
}

ALWAYS_INLINE void take_step(struct mover it, const struct step *step,
			     struct chosen_instructions *chosen)
{
	struct call_stacks *stacks = it.stacks;
	struct call_stack *stack = it.stack;

	if (unlikely(!step->group && !stacks->graph->nodes[step->node].instructions)) {
		take_event(it, step, chosen);
		return;
	}

	/* The moves depend on the symbols, and not on where the step leads. */
	struct step key = *step;

	key.to = stack->view.key << 1 | (step->to != 0);

	const struct known_path *known = path_slot(&stacks->paths, &key);

	if (!path_is_known(known, &key) && !(known = learn_moves(stacks, &stack->view, &key))) {
		stacks->out_of_memory = true;
		return;
	}

	struct move *move = path_items(&stacks->paths, known), *end = move + known->count;

	if (move < end)
		arrive(it, move->ip);
	for (; move < end; move++) {
		come_to(it, move->ip, move->site);
		if (chosen)
			note_chosen(it, chosen, move->instructions);
		stack->now.instructions += move->instructions;
		if (unlikely(move->loads_stack_pointer))
			top(it)->has_switched = true;
		take_last_instruction(it, move, step);
	}
}

/* ---- Threads ---- */

/* Each CPU has its own idle thread, and its own flow where threads are not known. */
static uint64_t key_of(const struct context *context)
{
	return pair_key(context->tid > 0 ? 0 : context->cpu + 2, context->tid);
}

static void destroy_stack(struct call_stack *stack)
{
	if (!stack)
		return;
	vec_free(&stack->frames);
	vec_free(&stack->inlined);
	vec_free(&stack->saved);
	frame_index_deinit(&stack->index);
	free(stack);
}

struct call_stack *call_stack_of(struct call_stacks *stacks, const struct context *context)
{
	struct call_stack **known = vec_find(&stacks->stacks, &stacks->index, key_of(context));

	if (known)
		return *known;

	struct call_stack *stack = calloc(1, sizeof *stack);

	if (!stack || !vec_reserve(&stack->frames, FIRST_FRAMES) ||
	    !vec_add(&stacks->stacks, &stacks->index, key_of(context), stack)) {
		destroy_stack(stack);
		return NULL;
	}
	stack->context = *context;
	stack->state = FLOW_LOST;
	return stack;
}

/* NULL if no flow of the thread has come yet. */
static struct call_stack *known_stack(const struct call_stacks *stacks, int32_t tid)
{
	uint32_t index = tid > 0 ? index_map_get(&stacks->index, (uint32_t)tid) : NO_INDEX;

	return index == NO_INDEX ? NULL : stacks->stacks.items[index];
}

/*
 * A traced kernel runs on for a little after it has recorded a switch. So the thread is off the CPU
 * for the longest pause from then until it is back in user mode.
 */
static void note_pause(struct call_stack *stack, uint64_t time)
{
	uint64_t pause = time - MIN(time, MAX(stack->switched_out_at, stack->now.time));

	if (pause > stack->longest_pause) {
		stack->now.off_cpu += pause - stack->longest_pause;
		stack->longest_pause = pause;
	}
	if (stack->longest_pause &&
	    !(stack->frames.count && vec_last(&stack->frames)->function->in_kernel))
		stack->switched_out_at = 0;
}

/* The thread runs at the time of @span. */
ALWAYS_INLINE struct call_stack *begin_span(struct call_stacks *stacks,
					    const struct span_view *span)
{
	const struct context *context = span->context;
	struct call_stack *stack = stacks->latest;

	if (!stack || stacks->latest_key != key_of(context)) {
		stacks->latest_key = key_of(context);
		if (!(stack = stacks->latest = call_stack_of(stacks, context)))
			return NULL;
	}
	if (unlikely(span->is_hidden && !stack->is_hidden)) {
		stack->hidden_since = stack->now;
		stack->is_hidden = true;
	}
	if (unlikely(stack->switched_out_at))
		note_pause(stack, span->time);
	stack->now.time = MAX(stack->now.time, span->time);
	if (unlikely(stack->view.key != context->view.key || stack->pid != context->pid)) {
		stack->view = context->view;
		stack->pid = context->pid;
	}
	if (!span->is_hidden &&
	    unlikely(stack->context.view.key != context->view.key ||
		     stack->context.comm != context->comm || stack->context.cpu != context->cpu ||
		     stack->context.pid != context->pid))
		stack->context = *context;
	return stack;
}

/* Show the stack as it is at the first step after hidden flow. */
static NOINLINE void end_hiding(struct mover it, const struct step *step)
{
	struct call_stack *stack = it.stack;
	struct step steps[MAX_GROUP_STEPS];

	if (step->group && path_expand(&it.stacks->finder.store->graph, step, true, steps))
		step = steps;

	uint64_t address = step->kind == AUXFLOW_KIND_BEGIN ? step->to : step->ip;

	if (address)
		arrive(it, address);
	stack->hidden.time += stack->now.time - stack->hidden_since.time;
	stack->hidden.instructions += stack->now.instructions - stack->hidden_since.instructions;
	stack->hidden.off_cpu += stack->now.off_cpu - stack->hidden_since.off_cpu;
	stack->is_hidden = false;
	show_frames(it);
}

bool call_stacks_keep_note(const struct call_stacks *stacks, int32_t tid)
{
	const struct call_stack *stack = known_stack(stacks, tid);

	return !stacks->finder.options.chosen ||
	       (stack && stack->frames.count && frame_is_inside_chosen(vec_last(&stack->frames)));
}

static void note_gap(struct call_stack *stack, enum flow_state state)
{
	stack->now.gaps++;
	stack->state = MAX(stack->state, state);
}

static void take_gap(struct call_stacks *stacks, const struct gap *gap)
{
	struct call_stack *stack = known_stack(stacks, gap->tid);
	enum flow_state state = FLOW_LOST;

	if (gap->cause == AUXFLOW_CAUSE_PARTIAL)
		state = FLOW_IN_DOUBT;
	else if (gap->cause == AUXFLOW_CAUSE_MISSING_CODE ||
		 gap->cause == AUXFLOW_CAUSE_AMBIGUOUS_CODE)
		state = FLOW_LACKED_CODE;
	stacks->parked.losses += state == FLOW_LOST;
	if (stack)
		note_gap(stack, state);
	for (size_t i = 0; gap->tid <= 0 && i < stacks->stacks.count; i++) {
		const struct context *context = &stacks->stacks.items[i]->context;

		if (context->tid > 0 ? gap->tid < 0 || gap->any_thread : context->cpu == gap->cpu)
			note_gap(stacks->stacks.items[i], state);
	}
}

static void note_switch_out(struct call_stacks *stacks, const struct span_view *span)
{
	struct call_stack *stack = known_stack(stacks, span->context->tid);

	if (stack && (!stack->switched_out_at || stack->longest_pause)) {
		stack->switched_out_at = MAX(span->time, stack->now.time);
		stack->longest_pause = 0;
	}
}

static bool had_memory(const struct call_stacks *stacks)
{
	return !(stacks->out_of_memory | stacks->finder.out_of_memory);
}

bool call_stacks_take(struct call_stacks *stacks, const struct span_view *span)
{
	if (likely(span->type == SPAN_FLOW)) {
		struct mover it = { stacks, begin_span(stacks, span) };

		if (!it.stack)
			return false;
		if (unlikely(it.stack->is_hidden && !span->is_hidden) &&
		    span->steps.first < span->steps.end)
			end_hiding(it, span->steps.first);
		for (const struct step *step = span->steps.first; step < span->steps.end; step++)
			take_step(it, step, NULL);
	} else if (span->type == SPAN_GAP) {
		take_gap(stacks, span->gap);
	} else if (span->type == SPAN_NOTE && span->note->switch_out && span->time) {
		note_switch_out(stacks, span);
	}
	return had_memory(stacks);
}

bool call_stacks_take_step(struct call_stacks *stacks, const struct span_view *span,
			   const struct step *step, struct chosen_instructions *chosen)
{
	struct mover it = { stacks, begin_span(stacks, span) };

	assert(!step->group && !stacks->listener);
	*chosen = (struct chosen_instructions){ 0 };
	if (it.stack)
		take_step(it, step, chosen);
	return it.stack && had_memory(stacks);
}

bool call_stacks_finish(struct call_stacks *stacks)
{
	vec_foreach (stack, &stacks->stacks)
		pop_to((struct mover){ stacks, *stack }, 0, FATE_LOST);
	return had_memory(stacks);
}

bool call_stacks_init(struct call_stacks *stacks, struct auxflow_code *store,
		      struct call_options options, struct call_listener *listener)
{
	*stacks = (struct call_stacks){ .listener = listener, .graph = &store->graph };
	return function_finder_init(&stacks->finder, store, options) &&
	       path_cache_init(&stacks->paths, sizeof(struct move));
}

void call_stacks_deinit(struct call_stacks *stacks)
{
	vec_foreach (stack, &stacks->stacks)
		destroy_stack(*stack);
	vec_free(&stacks->stacks);
	vec_free(&stacks->switchers);
	vec_free(&stacks->learnt);
	vec_free(&stacks->resumed);
	vec_free(&stacks->parked.nodes);
	index_map_free(&stacks->parked.index);
	index_map_free(&stacks->index);
	path_cache_deinit(&stacks->paths);
	function_finder_deinit(&stacks->finder);
}
