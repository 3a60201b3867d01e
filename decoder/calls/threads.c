/* Gives each span of the flow to the stack of its thread. */
#include "decoder/calls/plain.h"
#include "decoder/calls/steps.h"

enum {
	FIRST_FRAMES = 16,
	MOST_PENDING_THREADS = 512,
	FEW_STEPS = 8
};

/* Each CPU has its own idle thread, and its own flow where threads are not known. */
static uint64_t key_of(const struct context *context)
{
	return pair_key(context->tid > 0 ? 0 : context->cpu + 2, context->tid);
}

static void set_hidden(struct mover it, bool is_hidden)
{
	it.stack->is_hidden = is_hidden;
	it.stack->shows_all =
		!is_hidden && it.stacks->listener && !it.stacks->finder.options.chosen;
}

static void destroy_stack(struct call_stack *stack)
{
	if (!stack)
		return;
	free(stack->pending);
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
	set_hidden((struct mover){ stacks, stack }, false);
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

ALWAYS_INLINE void pass_time(struct call_stack *stack, uint64_t time)
{
	if (unlikely(stack->switched_out_at))
		note_pause(stack, time);
	stack->now.time = MAX(stack->now.time, time);
}

static bool is_same_context(const struct context *a, const struct context *b)
{
	return a->view.key == b->view.key && a->comm == b->comm && a->cpu == b->cpu &&
	       a->pid == b->pid;
}

/* Whether pending calls would see the thread otherwise than it was. */
static bool changes_context(const struct call_stack *stack, const struct span_view *span)
{
	return span->is_hidden != stack->is_hidden || (!stack->now.time && span->time) ||
	       stack->view.key != span->context->view.key ||
	       (!span->is_hidden && !is_same_context(&stack->context, span->context));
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
	if (unlikely(stack->pending) && changes_context(stack, span))
		call_stack_settle(stacks, stack);
	if (unlikely(span->is_hidden && !stack->is_hidden)) {
		stack->hidden_since = stack->now;
		set_hidden((struct mover){ stacks, stack }, true);
	}
	pass_time(stack, span->time);

	if (unlikely(stack->view.key != context->view.key || stack->pid != context->pid)) {
		stack->view = context->view;
		stack->pid = context->pid;
	}
	if (!span->is_hidden && unlikely(!is_same_context(&stack->context, context)))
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
	set_hidden(it, false);
	show_frames(it);
}

bool call_stacks_keep_note(const struct call_stacks *stacks, int32_t tid)
{
	const struct call_stack *stack = known_stack(stacks, tid);

	return !stacks->finder.options.chosen ||
	       (stack && stack->frames.count && frame_is_inside_chosen(vec_last(&stack->frames)));
}

static void note_gap(struct call_stacks *stacks, struct call_stack *stack, enum flow_state state)
{
	call_stack_settle(stacks, stack);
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
		note_gap(stacks, stack, state);
	for (size_t i = 0; gap->tid <= 0 && i < stacks->stacks.count; i++) {
		const struct context *context = &stacks->stacks.items[i]->context;

		if (context->tid > 0 ? gap->tid < 0 || gap->any_thread : context->cpu == gap->cpu)
			note_gap(stacks, stacks->stacks.items[i], state);
	}
}

static void note_switch_out(struct call_stacks *stacks, const struct span_view *span)
{
	struct call_stack *stack = known_stack(stacks, span->context->tid);

	if (stack && (!stack->switched_out_at || stack->longest_pause)) {
		call_stack_settle(stacks, stack);
		stack->switched_out_at = MAX(span->time, stack->now.time);
		stack->longest_pause = 0;
	}
}

static bool had_memory(const struct call_stacks *stacks)
{
	return !(stacks->out_of_memory | stacks->finder.out_of_memory);
}

ALWAYS_INLINE struct mover begin_flow(struct call_stacks *stacks, const struct span_view *span)
{
	struct mover it = { stacks, begin_span(stacks, span) };

	if (it.stack && unlikely(it.stack->is_hidden && !span->is_hidden) &&
	    span->steps.first < span->steps.end)
		end_hiding(it, span->steps.first);
	return it;
}

/* The spans are of the thread that begin_flow() gave, and their steps are counted from @steps. */
static bool skim(struct mover it, const struct step *steps, const struct span *span,
		 const struct span *end)
{
	const struct call_listener *listener = it.stacks->listener;
	struct call_stack *stack = it.stack;
	bool must_settle =
		(stack->shows_all && listener->needs_order) ||
		it.stacks->pending_count - it.stacks->spare_pending.count >= MOST_PENDING_THREADS;
	bool needs_frames =
		(stack->shows_all && !listener->take_calls) ||
		(must_settle && end[-1].first + end[-1].steps - span->first < FEW_STEPS);

	/* Plain calls know no pause, and either all have a time or none. */
	for (; span < end &&
	       (needs_frames || stack->switched_out_at || (!stack->now.time && end[-1].at.time));
	     span++) {
		call_stack_settle(it.stacks, stack);
		pass_time(stack, span->at.time);
		take_steps(it,
			   (struct step_range){ steps + span->first,
						steps + span->first + span->steps },
			   NULL);
	}
	if (span < end)
		take_plain_flow(it, steps, span, end);
	/* Other threads can take frames from one that calls on another stack. */
	if (must_settle || stack->calls_on_other_stack)
		call_stack_settle(it.stacks, stack);
	return had_memory(it.stacks);
}

bool call_stacks_skim_flow(struct call_stacks *stacks, struct flow_range flow)
{
	struct span_view first;

	view_span(&first, flow.batch, flow.first, NULL);
	first.is_hidden = flow.is_hidden;

	struct mover it = begin_flow(stacks, &first);

	return it.stack && (!flow.batch->steps.count ||
			    skim(it, flow.batch->steps.items, flow.first, flow.end));
}

bool call_stacks_skim(struct call_stacks *stacks, const struct span_view *view)
{
	if (view->type != SPAN_FLOW || view->steps.first == view->steps.end)
		return call_stacks_take(stacks, view);

	struct span span = { .at.time = view->time,
			     .steps = (size_t)(view->steps.end - view->steps.first) &
				      MAX_SPAN_STEPS };
	struct mover it = begin_flow(stacks, view);

	return it.stack && skim(it, view->steps.first, &span, &span + 1);
}

bool call_stacks_take(struct call_stacks *stacks, const struct span_view *span)
{
	if (likely(span->type == SPAN_FLOW)) {
		struct mover it = begin_flow(stacks, span);

		if (!it.stack)
			return false;
		call_stack_settle(stacks, it.stack);
		take_steps(it, span->steps, NULL);
	} else if (span->type == SPAN_GAP) {
		take_gap(stacks, span->gap);
	} else if (span->type == SPAN_NOTE && span->note->switch_out && span->time) {
		note_switch_out(stacks, span);
	}
	return had_memory(stacks);
}

bool call_stacks_choose(struct call_stacks *stacks, const struct span_view *span,
			struct chosen_instructions *chosen)
{
	struct mover it = { stacks, begin_span(stacks, span) };

	chosen->edges.count = chosen->count = 0;
	if (!it.stack)
		return false;
	call_stack_settle(stacks, it.stack);
	take_steps(it, span->steps, chosen);
	return had_memory(stacks);
}

bool call_stacks_finish(struct call_stacks *stacks)
{
	vec_foreach (stack, &stacks->stacks)
		call_stack_settle(stacks, *stack);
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
	vec_foreach (pending, &stacks->spare_pending)
		free(*pending);
	vec_free(&stacks->spare_pending);
	vec_free(&stacks->switchers);
	vec_free(&stacks->learnt);
	vec_free(&stacks->resumed);
	vec_free(&stacks->parked.nodes);
	index_map_free(&stacks->parked.index);
	index_map_free(&stacks->index);
	path_cache_deinit(&stacks->paths);
	function_finder_deinit(&stacks->finder);
}
