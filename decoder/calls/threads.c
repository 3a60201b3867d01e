/* Gives each piece of the flow to the stack of its thread. */
#include "decoder/calls/stacks.h"

static void take_path(struct call_stacks *stacks, struct call_stack *stack, const struct step *path)
{
	const struct known_path *known =
		strides_of(&stacks->paths, &stacks->finder, &stack->context.view, path);

	stacks->out_of_memory |= !known;
	for (uint32_t i = 0; known && i < known->count; i++) {
		const struct stride *stride = &stacks->paths.strides.items[known->first + i];
		const struct call_frame *frame =
			stack->frames.count ? vec_last(&stack->frames) : NULL;
		struct step last = stride->last;

		if (i + 1 == known->count && path->to)
			last.to = path->to;
		if (unlikely(stack->state != FLOW_GOES_ON || stride->first_ip != stack->expected ||
			     !frame || stride->first_ip - frame->at.start >= frame->at.size))
			call_stack_arrive(stacks, stack, &(struct step){ .ip = stride->first_ip });
		stack->instructions += stride->earlier_instructions;
		call_stack_depart(stacks, stack, &last);
	}
}

struct call_stack *call_stack_of(struct call_stacks *stacks, const struct context *context,
				 uint64_t time)
{
	/* Each CPU has its own idle thread, and its own flow where threads are not known. */
	uint64_t key = context->tid > 0 ? (uint32_t)context->tid
					: (uint64_t)(uint32_t)(context->cpu + 2) << 32 |
						  (uint32_t)context->tid;
	uint32_t index = index_map_get(&stacks->index, key);
	struct call_stack *stack =
		index == NO_INDEX ? calloc(1, sizeof *stack) : stacks->stacks.items[index];

	if (index == NO_INDEX) {
		if (!stack || !vec_push(&stacks->stacks, stack)) {
			free(stack);
			return NULL;
		}
		if (!index_map_put(&stacks->index, key, (uint32_t)stacks->stacks.count - 1))
			return NULL;
	}
	if (stack->switched_out_at && time > stack->switched_out_at) {
		stack->off_cpu += time - stack->switched_out_at;
		stack->switched_out_at = 0;
	}
	stack->context = *context;
	stack->time = MAX(stack->time, time);
	return stack;
}

/* NULL if no flow of the thread has come yet. */
static struct call_stack *known_stack(const struct call_stacks *stacks, int32_t tid)
{
	uint32_t index = tid > 0 ? index_map_get(&stacks->index, (uint32_t)tid) : NO_INDEX;

	return index == NO_INDEX ? NULL : stacks->stacks.items[index];
}

bool call_stacks_keep_note(const struct call_stacks *stacks, int32_t tid)
{
	const struct call_stack *stack = known_stack(stacks, tid);

	return !stacks->finder.chosen || (stack && call_stack_is_inside_chosen(stack));
}

static void note_gap(struct call_stack *stack, const struct gap *gap)
{
	bool lacks_code = gap->cause == AUXFLOW_CAUSE_MISSING_CODE ||
			  gap->cause == AUXFLOW_CAUSE_AMBIGUOUS_CODE;

	stack->gaps++;
	/* The hole of a partial fragment shows, if there is one, as a break in the flow. */
	if (gap->cause != AUXFLOW_CAUSE_PARTIAL && stack->state != FLOW_LOST)
		stack->state = lacks_code ? FLOW_LACKED_CODE : FLOW_LOST;
}

static void note_switch_out(struct call_stacks *stacks, const struct span_view *span)
{
	struct call_stack *stack = known_stack(stacks, span->context->tid);

	if (stack && !stack->switched_out_at)
		stack->switched_out_at = MAX(span->time, stack->time);
}

bool call_stacks_take(struct call_stacks *stacks, const struct span_view *span)
{
	if (span->type == SPAN_GAP) {
		struct call_stack *stack = known_stack(stacks, span->gap->tid);

		if (stack)
			note_gap(stack, span->gap);
		for (size_t i = 0; span->gap->tid <= 0 && i < stacks->stacks.count; i++)
			if (stacks->stacks.items[i]->context.tid > 0 ||
			    stacks->stacks.items[i]->context.cpu == span->gap->cpu)
				note_gap(stacks->stacks.items[i], span->gap);
	} else if (span->type == SPAN_NOTE) {
		if (span->note->switch_out && span->time)
			note_switch_out(stacks, span);
	} else if (span->type == SPAN_FLOW) {
		struct call_stack *stack = call_stack_of(stacks, span->context, span->time);

		if (!stack)
			return false;
		for (const struct step *step = span->steps.first; step < span->steps.end; step++) {
			if (step->group) {
				take_path(stacks, stack, step);
				continue;
			}
			call_stack_arrive(stacks, stack, step);
			call_stack_depart(stacks, stack, step);
		}
	}
	return !stacks->out_of_memory;
}

bool call_stacks_init(struct call_stacks *stacks, struct auxflow_code *store, const char *chosen,
		      struct call_listener *listener)
{
	*stacks = (struct call_stacks){ .listener = listener,
					.graph = &store->graph,
					.nodes = store->graph.nodes };
	return function_finder_init(&stacks->finder, store, chosen) &&
	       stride_cache_init(&stacks->paths);
}

void call_stacks_deinit(struct call_stacks *stacks)
{
	vec_foreach (stack, &stacks->stacks) {
		vec_free(&(*stack)->frames);
		vec_free(&(*stack)->saved);
		free(*stack);
	}
	vec_free(&stacks->stacks);
	index_map_free(&stacks->index);
	stride_cache_deinit(&stacks->paths);
	function_finder_deinit(&stacks->finder);
}

bool call_stacks_check_chosen(const struct call_stacks *stacks, const char *capture_name,
			      struct auxflow_error *error)
{
	return !stacks->finder.chosen || stacks->finder.saw_chosen ||
	       fail(error, AUXFLOW_ERROR_OPTION,
		    "%s: no function named '%.200s' ran; `auxflow stats --json` lists those that "
		    "did",
		    capture_name, stacks->finder.chosen);
}
